/** Cursor's subagents. */
import { SEARCH_TOOLS } from "../../domain/tool-kinds.ts";
import { flag, text, thinkingLevel } from "../fields/schemas.ts";
import { tightenMode } from "../reading/draft.ts";
import { OWN } from "./pi.ts";
import { honoured, renamed, type Table } from "./table.ts";

export const CURSOR: Table = {
	title: "Cursor",
	rows: [
		OWN.name,
		OWN.description,
		honoured("model", "Its model. Of the parameters in brackets, `effort` counts", text, (draft, written) => {
			draft.models = [written.replace(/\[.*\]$/, "")];
			draft.thinking = thinkingLevel.safeParse(/[[,]\s*effort=(\w+)/.exec(written)?.[1]).data;
		}),
		honoured("readonly", "`plan` mode, with the tools that search", flag, (draft, onlyReads) => {
			if (!onlyReads) return;
			tightenMode(draft, "plan");
			draft.extraTools.push(...SEARCH_TOOLS);
		}),
		{ ...renamed(OWN.background, "is_background"), isLenient: true },
	],
};
