/** OpenCode's agents, in Markdown or in `opencode.json`, in the forms of both its engines. */
import { z } from "zod";
import type { Rule } from "../../domain/grant.ts";
import { isRecord } from "../../util/text.ts";
import { list, text } from "../fields/schemas.ts";
import { readPermissions, readToolSwitches } from "../permissions/opencode-permissions.ts";
import { OWN, PROMPT } from "./pi.ts";
import { delegated, harmless, honoured, renamed, type Table } from "./table.ts";

/** OpenCode asks before it reads these, unless a later rule allows it. */
const ENV_GUARD: Rule[] = [
	{ tool: "read", pattern: "**.env", effect: "ask" },
	{ tool: "read", pattern: "**.env.**", effect: "ask" },
	{ tool: "read", pattern: "**.env.example", effect: "allow" },
];

const model = z.union(
	[list, z.object({ providerID: text, model: text }).transform((parts) => [`${parts.providerID}/${parts.model}`])],
	"text",
);

export const OPENCODE: Table = {
	title: "OpenCode",
	rows: [
		renamed(OWN.name, "name", "A name for it, as its path under the folder is"),
		OWN.description,
		renamed(OWN.disabled, "disable disabled"),
		honoured(
			"mode",
			"A `primary` agent is no subagent",
			text,
			({ reading }, mode) => {
				reading.isPrimary = mode.toLowerCase() === "primary";
			},
			{ isSwitch: true },
		),
		renamed(PROMPT, "prompt system", "Its prompt in JSON, with `{file:…}` and `{env:…}` filled in"),
		honoured("model", "Its model", model, (draft, names) => {
			draft.models = names.map((name) => name.replace(/#\w+$/, ""));
		}),
		renamed(OWN.thinking, "variant"),
		renamed(OWN.thinking, "reasoningEffort | thinking"),
		renamed(OWN.maxTurns, "steps maxSteps", "Its budget of turns"),
		delegated(
			"tools",
			"Turns tools on and off",
			(draft, field) => (isRecord(field.value) ? readToolSwitches : OWN.tools.read)(draft, field),
			{ readsBlank: true },
		),
		delegated("permission", "Rules, of which the last match wins", readPermissions, { addsUp: true }),
		delegated("permissions", "The same, as a list", readPermissions, { addsUp: true }),
		harmless("hidden color", "Appearance"),
		harmless("temperature top_p options request", "pi does not set them"),
	],
	finish(draft) {
		const { reading } = draft;
		const namesTask = [...reading.permissions.values()].some(({ rules }) =>
			rules.some(({ tool }) => tool === "subagent"),
		);
		reading.delegation ??= draft.isCoordinator || namesTask;
		reading.permissions = new Map([[{ ...reading.sheet }, { rules: ENV_GUARD, last: [] }], ...reading.permissions]);
	},
};
