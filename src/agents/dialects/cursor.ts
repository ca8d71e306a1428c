/** The table of frontmatter fields that Cursor's subagent files can have. */
import { SEARCH_TOOLS } from "../../domain/tool-kinds.ts";
import { booleanSchema, textFieldSchema, thinkingLevelSchema } from "../fields/schemas.ts";
import { tightenPermissionMode } from "../reading/draft.ts";
import { PI_FIELD_ROWS } from "./pi.ts";
import { type DialectFieldTable, renamedFieldRow, supportedFieldRow } from "./table.ts";

export const CURSOR_FIELD_TABLE: DialectFieldTable = {
	title: "Cursor",
	rows: [
		PI_FIELD_ROWS.name,
		PI_FIELD_ROWS.description,
		supportedFieldRow(
			"model",
			"Its model. Of the parameters in brackets, `effort` counts",
			textFieldSchema,
			(draft, written) => {
				draft.models = [written.replace(/\[.*\]$/, "")];
				draft.thinking = thinkingLevelSchema.safeParse(/[[,]\s*effort=(\w+)/.exec(written)?.[1]).data;
			},
		),
		supportedFieldRow("readonly", "`plan` mode, with the tools that search", booleanSchema, (draft, onlyReads) => {
			if (!onlyReads) return;
			tightenPermissionMode(draft, "plan");
			draft.extraTools.push(...SEARCH_TOOLS);
		}),
		{ ...renamedFieldRow(PI_FIELD_ROWS.background, "is_background"), isLenient: true },
	],
};
