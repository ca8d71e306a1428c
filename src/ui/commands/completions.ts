import { type AutocompleteItem, fuzzyFilter } from "@earendil-works/pi-tui";
import { usableAgents } from "../../agents/catalog.ts";
import type { RunView } from "../../domain/view.ts";

import type { Host } from "../../host/host.ts";
import { nameKey, oneLine } from "../../util/text.ts";
import { actionsFor } from "../run-actions.ts";

const MOST = 50;
const SUBCOMMANDS = {
	stop: "Stop a run, or all",
	diff: "Show what a run changed",
	undo: "Take a run's changes out of your files",
	apply: "Bring in a run's changes, or all that are waiting",
	discard: "Remove a run's worktree",
	doctor: "Show how each agent file was read",
	trace: "Write a trace for Perfetto",
	prune: "Delete sessions older than so many days",
};

export function completeAgents(host: Host, text: string): AutocompleteItem[] | null {
	// An open list would turn the Enter after a bare `/agents ` into its first item.
	if (text === "") return null;
	const [, word] = /^(stop|diff|apply|undo|discard) /.exec(text) ?? [];
	const views = word ? host.runs.all().filter((view) => actionsFor(host, view).some(({ name }) => name === word)) : [];
	const all = word === "stop" || word === "apply" ? [{ value: `${word} all`, label: "all" }] : [];
	const items = word
		? [...views.map((view) => runItem(view, `${word} `)), ...all]
		: Object.entries(SUBCOMMANDS).map(([value, description]) => ({ value, label: value, description }));
	return matching(items, text);
}

export function completeAgent(host: Host, text: string): AutocompleteItem[] | null {
	if (/\s/.test(text)) return null;
	const agents = usableAgents(host.catalog()).map(({ name, description }) => ({
		value: `${nameKey(name)} `,
		label: nameKey(name),
		description: oneLine(description, 100),
	}));
	return matching([...host.runs.all().map((view) => runItem(view, "")), ...agents], text);
}

function runItem({ handle, status, work, description }: RunView, prefix: string): AutocompleteItem {
	return {
		value: prefix + handle,
		label: handle,
		description: `${work ? `${status}, ${work}` : status}: ${description}`,
	};
}

function matching(items: AutocompleteItem[], text: string): AutocompleteItem[] | null {
	// With the word complete, an open list would take the Enter that is meant to send the command.
	if (items.some((item) => item.value === text.trim())) return null;
	const found = fuzzyFilter(items, text, (item) => item.value).slice(0, MOST);
	return found.length > 0 ? found : null;
}
