/** The table of frontmatter fields that Cursor's subagent files can have. */
import { SEARCH_TOOLS } from "../../domain/tool-kinds.ts";
import { booleanSchema, textSchema, thinkingLevelSchema } from "../fields/schemas.ts";
import { tightenPermissionMode } from "../reading/draft.ts";
import { PI_FIELD_ROWS } from "./pi.ts";
import { type DialectFieldTable, honouredField, renamedField } from "./table.ts";

export const CURSOR_FIELD_TABLE: DialectFieldTable = {
	title: "Cursor",
	rows: [
		PI_FIELD_ROWS.name,
		PI_FIELD_ROWS.description,
		honouredField(
			"model",
			"Its model. Of the parameters in brackets, `effort` counts",
			textSchema,
			(draft, written) => {
				draft.models = [written.replace(/\[.*\]$/, "")];
				draft.thinking = thinkingLevelSchema.safeParse(/[[,]\s*effort=(\w+)/.exec(written)?.[1]).data;
			},
		),
		honouredField("readonly", "`plan` mode, with the tools that search", booleanSchema, (draft, onlyReads) => {
			if (!onlyReads) return;
			tightenPermissionMode(draft, "plan");
			draft.extraTools.push(...SEARCH_TOOLS);
		}),
		{ ...renamedField(PI_FIELD_ROWS.background, "is_background"), isLenient: true },
	],
};
