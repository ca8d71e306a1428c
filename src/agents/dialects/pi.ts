/** This extension's own fields. The other tables take from these what means the same in their dialect. */
import { z } from "zod";
import { parseBoolean } from "../../util/text.ts";
import { FileError } from "../agent.ts";
import { type Field, validate } from "../fields/fields.ts";
import { readHooks } from "../fields/hooks.ts";
import { readMcpServers } from "../fields/mcp-servers.ts";
import { amount, countOrZero, flag, flagOrList, list, oneOf, text, thinkingLevel } from "../fields/schemas.ts";
import { isPathLike } from "../fields/spelling.ts";
import { readAllowedTools, readDeniedTools } from "../permissions/tool-lists.ts";
import { bringExtensions, type Draft, lowerCap, setDelegation, tightenMode } from "../reading/draft.ts";
import { PLACES } from "./places.ts";
import { delegated, honoured, type Table } from "./table.ts";

const memoryScope = oneOf(["user", "project", "local", "none"], { true: "project", false: "none" });
const memory = z.union(
	[
		memoryScope.transform((scope) => ({ scope, path: undefined })),
		z.object({ scope: memoryScope, path: text.optional() }),
	],
	"one of user, project, local, none",
);

export const OWN = {
	name: delegated("name", "What it is called by", () => undefined, { isName: true }),
	description: honoured("description", "What the host's model chooses by", text, (draft, value) => {
		draft.description = value;
	}),
	disabled: honoured(
		"disabled | disable",
		"Turns it off",
		flag,
		({ reading }, isOff) => {
			if (isOff) reading.offIn = reading.sheet.path;
		},
		{ isSwitch: true, reset: ({ reading }) => delete reading.offIn },
	),
	tools: delegated("tools | tool allowedTools", "The only tools that it has", readAllowedTools, { readsBlank: true }),
	disallowedTools: delegated(
		"disallowedTools | excludeTools deniedTools blockedTools",
		"Bans on tools, commands and paths",
		readDeniedTools,
		{ addsUp: true },
	),
	model: honoured("model", "Its model, and fallbacks", list, (draft, names) => {
		// VS Code writes the vendor after a model's name, as in "GPT-5 (copilot)".
		draft.models = names.map((name) => name.replace(/ \([^()]*\)$/, ""));
	}),
	thinking: delegated("thinking", "Its thinking level", readThinking),
	skills: honoured(
		"skills | skill",
		"The only skills that load; `false` or `none` for none",
		flagOrList,
		(draft, value) => {
			draft.skills = value === true ? undefined : value || [];
		},
	),
	extensions: honoured("extensions", "Which of your extensions load", flagOrList, chooseExtensions, {
		readsBlank: true,
		bringsExtensions: true,
	}),
	canDelegate: honoured("canDelegate", "Whether it may delegate", flag, setDelegation, {
		reset: ({ reading }) => delete reading.delegation,
	}),
	contextFiles: honoured(
		"contextFiles",
		"Which context files load",
		z.union([text.transform(parseBoolean).pipe(z.boolean()), list], "true, false or a list of file names"),
		(draft, value) => {
			draft.contextFiles &&= value;
		},
		{ reset: (draft) => Object.assign(draft, { contextFiles: true }) },
	),
	background: honoured("background", "It runs in the background by default", flag, (draft, value) => {
		draft.background = value;
	}),
	isolation: honoured(
		"isolation",
		"`worktree` gives it one",
		oneOf(["worktree", "none"], { false: "none", off: "none", no: "none" }),
		(draft, value) => {
			draft.worktree = value === "worktree";
		},
	),
	keepProcesses: honoured("keepProcesses", "Spares what it left running", flag, (draft, value) => {
		draft.keepProcesses = value;
	}),
	maxTurns: honoured(
		"maxTurns",
		"Its budget of turns; `0` is none",
		countOrZero,
		(draft, turns) => {
			draft.maxTurns ??= turns;
			lowerCap(draft, "maxTurns", turns);
		},
		{ reset: (draft) => delete draft.maxTurns },
	),
	maxCostUsd: honoured("maxCostUsd", "Its budget of money", amount, (draft, cost) =>
		lowerCap(draft, "maxCostUsd", cost),
	),
	permissionMode: honoured(
		"permissionMode",
		"Its mode. `manual` is `ask`, and `auto` is `acceptEdits`",
		oneOf(["default", "plan", "ask", "acceptEdits", "dontAsk", "auto"], {
			bypassPermissions: "default",
			manual: "ask",
		}),
		(draft, mode) => {
			if (mode === "auto")
				draft.unhonoured.push("permissionMode: pi has nothing to judge calls for auto, so it runs as acceptEdits");
			tightenMode(draft, mode === "auto" ? "acceptEdits" : mode);
		},
		{ reset: (draft) => Object.assign(draft, { permissionMode: "default" }) },
	),
	check: honoured(
		"check",
		"A command that must pass",
		text,
		(draft, command) => {
			draft.check = command;
		},
		{ runsCommands: true },
	),
	...PLACES,
	hooks: delegated("hooks", "Commands that run at its events", readHooks, { addsUp: true, runsCommands: true }),
	mcpServers: delegated("mcpServers", "MCP servers of its own", readMcpServers, { runsCommands: true }),
	memory: honoured("memory", "Notes that last between runs", memory, (draft, { scope, path }) => {
		draft.memory = scope === "none" ? undefined : { scope, name: path };
	}),
};

export const PI: Table = { title: "pi", rows: Object.values(OWN) };

/** The body of a Markdown file, for an agent that is defined or tuned in JSON or TOML. */
export const PROMPT = honoured("prompt", "Its prompt", text, (draft, value) => {
	draft.prompt = value;
});

function readThinking(draft: Draft, field: Field): void {
	try {
		draft.thinking = validate(field, thinkingLevel);
	} catch (error) {
		// Other programs have thinking levels that pi lacks, so only what is written for pi is broken by an unknown one.
		const isForPi = draft.source.dialect === "pi" || draft.reading.sheet.isOverride;
		if (isForPi || !(error instanceof FileError)) throw error;
		draft.unhonoured.push(error.message);
	}
}

function chooseExtensions(draft: Draft, value: boolean | string[]): void {
	if (value === true) return;
	const written = value || [];
	bringExtensions(draft, written.filter(isPathLike));
	if (!written.includes("*"))
		draft.extensionChoices.push({ only: written.filter((name) => !isPathLike(name)), except: [] });
}
