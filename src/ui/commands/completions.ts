/** Autocompletion for the arguments of the `/agents` and `/agent` commands. */
import { readdirSync } from "node:fs";
import { type AutocompleteItem, fuzzyFilter } from "@earendil-works/pi-tui";
import { listUsableAgents } from "../../agents/catalog.ts";
import { qualifiedModelName } from "../../domain/model.ts";
import type { RunView } from "../../domain/view.ts";
import type { Host } from "../../host/host.ts";
import { agentCatalogOf } from "../../plan/target.ts";
import { tryOrLog } from "../../util/debug.ts";
import { resolveUserPath } from "../../util/paths.ts";
import { normalizeAgentName, oneLine } from "../../util/text.ts";
import { availableRunActionsOf } from "../run-actions.ts";
import { AGENT_COMMAND_OPTIONS, parseAgentCommand } from "./agent-arguments.ts";
import { AGENTS_SUBCOMMANDS } from "./subcommands.ts";

const MAX_COMPLETIONS = 50;
/**
 * The longest `/agent` text that is autocompleted. Longer text has passed the name and options and reached the task,
 * and parsing a long task at every keystroke would be wasted work.
 */
const MAX_COMPLETED_TEXT_CHARS = 500;
/**
 * A placeholder for the word that is being typed. Parsing the command with this placeholder shows whether the word
 * would be read as the agent's name or as the task.
 */
const CURSOR_WORD = "\0";

export function autocompleteAgentsCommand(host: Host, text: string): AutocompleteItem[] | null {
	// Offer no completions after a bare `/agents `, or Enter would pick the first one instead of running the command.
	if (text === "") return null;
	const [, word] = /^(\S+) /.exec(text) ?? [];
	const subcommands = Object.entries(AGENTS_SUBCOMMANDS).map(([value, [, description]]) => ({
		value,
		label: value,
		description,
	}));
	return filterItems(word ? subcommandArgumentItems(host, word) : subcommands, text);
}

function subcommandArgumentItems(host: Host, word: string): AutocompleteItem[] {
	if (word === "edit" || word === "model" || word === "off") return agentItems(host, `${word} `, "");
	if (word === "on") {
		const catalog = agentCatalogOf(host);
		const off = catalog.listing.files.map((file) => catalog.entryOf(file)).filter(({ kind }) => kind === "disabled");
		return off
			.flatMap((entry) => catalog.listedName(entry) ?? [])
			.map((name) => ({ value: `on ${normalizeAgentName(name)}`, label: normalizeAgentName(name) }));
	}
	const views = host.runs
		.all()
		.filter((view) => word === "wait" || availableRunActionsOf(host, view).some(({ name }) => name === word));
	const all = word === "stop" || word === "apply" ? [{ value: `${word} all`, label: "all" }] : [];
	return [...views.map((view) => runItem(view, `${word} `)), ...all];
}

export function autocompleteAgentCommand(host: Host, text: string): AutocompleteItem[] | null {
	if (text.length > MAX_COMPLETED_TEXT_CHARS) return null;
	const [, before = "", typed = ""] = /^(.*?)(\S*)$/s.exec(text) ?? [];
	const offer = (items: AutocompleteItem[]): AutocompleteItem[] | null =>
		filterItems(items, typed)?.map((item) => ({ ...item, value: before + item.value })) ?? null;
	const [, head = before, option] = /^(.*)--(model|cwd) +$/s.exec(before) ?? [];
	const request = tryOrLog("reading options", () =>
		parseAgentCommand(`${head} ${CURSOR_WORD}`, (word) => !!agentCatalogOf(host).entryNamed(word)),
	);
	const wantsName = request?.name === CURSOR_WORD;
	// Offer no completions once the task has begun, because the rest of the command is free text.
	if (!request || /(^|\s)--\s/.test(head) || !(wantsName || request.task === CURSOR_WORD)) return null;

	if (option) return offer(option === "model" ? modelItems(host) : directoryItems(host, typed));
	if (typed.startsWith("-")) {
		const unused = Object.entries(AGENT_COMMAND_OPTIONS).filter(
			([name]) => name !== "json" && !(name in request.options),
		);
		return typed === "-"
			? null
			: offer(unused.map(([name, { description }]) => ({ value: `--${name} `, label: `--${name}`, description })));
	}
	return wantsName ? offer([...host.runs.all().map((view) => runItem(view, "")), ...agentItems(host, "", " ")]) : null;
}

function agentItems(host: Host, prefix: string, suffix: string): AutocompleteItem[] {
	return listUsableAgents(agentCatalogOf(host)).map(({ name, description }) => ({
		value: prefix + normalizeAgentName(name) + suffix,
		label: normalizeAgentName(name),
		description: oneLine(description, 100),
	}));
}

const modelItems = ({ ctx }: Host): AutocompleteItem[] =>
	ctx.modelRegistry
		.getAvailable()
		.map((model) => ({ value: `${qualifiedModelName(model)} `, label: qualifiedModelName(model) }));

function directoryItems({ ctx }: Host, typed: string): AutocompleteItem[] {
	const folder = typed.slice(0, typed.lastIndexOf("/") + 1);
	const entries = tryOrLog(`listing ${folder}`, () =>
		readdirSync(resolveUserPath(folder, ctx.cwd), { withFileTypes: true }),
	);
	return (entries ?? [])
		.filter((entry) => entry.isDirectory() && !/^\.|["\p{Cc}]/u.test(entry.name))
		.map(({ name }) => ({ value: /\s/.test(name) ? `"${folder}${name}" ` : `${folder}${name}/`, label: `${name}/` }));
}

function runItem({ handle, status, work, description }: RunView, prefix: string): AutocompleteItem {
	return {
		value: prefix + handle,
		label: handle,
		description: `${work ? `${status}, ${work}` : status}: ${description}`,
	};
}

function filterItems(items: AutocompleteItem[], text: string): AutocompleteItem[] | null {
	// Offer no completions for a word that is already complete, or Enter would pick one instead of running the command.
	if (items.some((item) => item.value === text.trim())) return null;
	const found = fuzzyFilter(items, text, (item) => item.value).slice(0, MAX_COMPLETIONS);
	return found.length > 0 ? found : null;
}
