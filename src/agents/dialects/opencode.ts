/**
 * The table of fields in OpenCode's agents, whether in Markdown or in `opencode.json`. OpenCode has two engines that
 * spell some fields differently, and both spellings are read.
 */
import { z } from "zod";
import type { PermissionRule } from "../../domain/grant.ts";
import { isRecord } from "../../util/text.ts";
import { stringListSchema, textSchema } from "../fields/schemas.ts";
import { readOpenCodePermissions, readOpenCodeToolSwitches } from "../permissions/opencode-permissions.ts";
import { PI_FIELD_ROWS, PROMPT_FIELD_ROW } from "./pi.ts";
import { type DialectFieldTable, fieldWithReader, harmlessField, honouredField, renamedField } from "./table.ts";

/** OpenCode's default rules: reading a `.env` file needs the user's approval, unless a later rule allows it. */
const DOTENV_RULES: PermissionRule[] = [
	{ tool: "read", pattern: "**.env", effect: "ask" },
	{ tool: "read", pattern: "**.env.**", effect: "ask" },
	{ tool: "read", pattern: "**.env.example", effect: "allow" },
];

const model = z.union(
	[
		stringListSchema,
		z
			.object({ providerID: textSchema, model: textSchema })
			.transform((parts) => [`${parts.providerID}/${parts.model}`]),
	],
	"text",
);

export const OPENCODE_FIELD_TABLE: DialectFieldTable = {
	title: "OpenCode",
	rows: [
		renamedField(PI_FIELD_ROWS.name, "name", "A name for it, as its path under the folder is"),
		PI_FIELD_ROWS.description,
		renamedField(PI_FIELD_ROWS.disabled, "disable disabled"),
		honouredField(
			"mode",
			"A `primary` agent is no subagent",
			textSchema,
			({ reading }, mode) => {
				reading.isPrimary = mode.toLowerCase() === "primary";
			},
			{ canDisableAgent: true },
		),
		renamedField(PROMPT_FIELD_ROW, "prompt system", "Its prompt in JSON, with `{file:…}` and `{env:…}` filled in"),
		honouredField("model", "Its model", model, (draft, names) => {
			draft.models = names.map((name) => name.replace(/#\w+$/, ""));
		}),
		renamedField(PI_FIELD_ROWS.thinking, "variant"),
		renamedField(PI_FIELD_ROWS.thinking, "reasoningEffort | thinking"),
		renamedField(PI_FIELD_ROWS.maxTurns, "steps maxSteps", "Its budget of turns"),
		fieldWithReader(
			"tools",
			"Turns tools on and off",
			(draft, field) => (isRecord(field.value) ? readOpenCodeToolSwitches : PI_FIELD_ROWS.tools.read)(draft, field),
			{ readsBlank: true },
		),
		fieldWithReader("permission", "Rules, of which the last match wins", readOpenCodePermissions, { isAdditive: true }),
		fieldWithReader("permissions", "The same, as a list", readOpenCodePermissions, { isAdditive: true }),
		harmlessField("hidden color", "Appearance"),
		harmlessField("temperature top_p options request", "pi does not set them"),
	],
	applyDefaults(draft) {
		const { reading } = draft;
		const hasSubagentRule = [...reading.permissions.values()].some(({ rules }) =>
			rules.some(({ tool }) => tool === "subagent"),
		);
		reading.delegation ??= draft.isCoordinator || hasSubagentRule;
		reading.permissions = new Map([[{ ...reading.origin }, { rules: DOTENV_RULES, last: [] }], ...reading.permissions]);
	},
};
