/**
 * The table of fields in OpenCode's agents, whether in Markdown or in `opencode.json`. OpenCode has two engines that
 * spell some fields differently, and both spellings are read.
 */
import { z } from "zod";
import type { PermissionRule } from "../../domain/grant.ts";
import { isRecord } from "../../util/text.ts";
import { stringListSchema, textFieldSchema } from "../fields/schemas.ts";
import { readOpenCodePermissions, readOpenCodeToolSwitches } from "../permissions/opencode-permissions.ts";
import { PI_FIELD_ROWS, PROMPT_FIELD_ROW } from "./pi.ts";
import {
	type DialectFieldTable,
	fieldRowWithCustomReader,
	ignoredFieldRow,
	renamedFieldRow,
	supportedFieldRow,
} from "./table.ts";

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
			.object({ providerID: textFieldSchema, model: textFieldSchema })
			.transform((parts) => [`${parts.providerID}/${parts.model}`]),
	],
	"text",
);

export const OPENCODE_FIELD_TABLE: DialectFieldTable = {
	title: "OpenCode",
	rows: [
		renamedFieldRow(PI_FIELD_ROWS.name, "name", "A name for it, as its path under the folder is"),
		PI_FIELD_ROWS.description,
		renamedFieldRow(PI_FIELD_ROWS.disabled, "disable disabled"),
		supportedFieldRow(
			"mode",
			"A `primary` agent is no subagent",
			textFieldSchema,
			({ reading }, mode) => {
				reading.isPrimary = mode.toLowerCase() === "primary";
			},
			{ canDisableAgent: true },
		),
		renamedFieldRow(PROMPT_FIELD_ROW, "prompt system", "Its prompt in JSON, with `{file:…}` and `{env:…}` filled in"),
		supportedFieldRow("model", "Its model", model, (draft, names) => {
			draft.models = names.map((name) => name.replace(/#\w+$/, ""));
		}),
		renamedFieldRow(PI_FIELD_ROWS.thinking, "variant"),
		renamedFieldRow(PI_FIELD_ROWS.thinking, "reasoningEffort | thinking"),
		renamedFieldRow(PI_FIELD_ROWS.maxTurns, "steps maxSteps", "Its budget of turns"),
		fieldRowWithCustomReader(
			"tools",
			"Turns tools on and off",
			(draft, field) => (isRecord(field.value) ? readOpenCodeToolSwitches : PI_FIELD_ROWS.tools.read)(draft, field),
			{ readsBlank: true },
		),
		fieldRowWithCustomReader("permission", "Rules, of which the last match wins", readOpenCodePermissions, {
			isAdditive: true,
		}),
		fieldRowWithCustomReader("permissions", "The same, as a list", readOpenCodePermissions, { isAdditive: true }),
		ignoredFieldRow("hidden color", "Appearance"),
		ignoredFieldRow("temperature top_p options request", "pi does not set them"),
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
