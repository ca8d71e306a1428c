/** What an agent is called. */
import { posix } from "node:path";
import { attempt } from "../util/debug.ts";
import { oneLine } from "../util/text.ts";
import type { AgentFile, Entry } from "./agent.ts";
import { isCopilots } from "./draft.ts";
import type { Fields } from "./fields.ts";
import { list, text } from "./schemas.ts";

/** Captures the value, and the start of an indented line after it. Matching the word first is the faster search. */
const NAME_LINE = /name(?<=^[^\S\n]*["']?name)["']?[^\S\n]*[:：=](.*)(?:(?=(\n\s*[ \t]\S))|)/gim;
const MORE_NAMES_LINE = /^[^\S\n]*["']?(alias(es)?|package)["']?[^\S\n]*[:：]/im;

export type Naming = Pick<Entry, "name" | "names" | "firmName">;

/** @param written The value of its `name` field. */
export function namingOf(file: AgentFile, written: string | undefined): Naming {
	const { source, stem, declaredName, yieldsName } = file;
	const { dialect, bundle } = source;
	const base = posix.basename(stem);
	const usual = dialect === "opencode" ? stem : written || base;
	const ofFile = base.replace(/\.(agent|chatmode)$/i, "");
	const candidates = [
		bundle?.kind === "plugin" && [bundle.name, ...stem.split("/").slice(0, -1), usual].join(":"),
		dialect === "copilot" && ofFile,
		!file.isEntry && written,
		declaredName,
		usual,
		written,
		isCopilots(source) && ofFile,
		// This reaches one whose plain name is another agent's.
		yieldsName &&
			bundle?.kind !== "plugin" &&
			`${bundle?.name ?? dialect}:${dialect === "copilot" ? ofFile : (declaredName ?? usual)}`,
	];
	// A role's file outside the agents folder is called what Codex calls it, and never by its path.
	const unused = declaredName && yieldsName && !written ? base : undefined;
	const names = candidates.flatMap((name) =>
		name && (name !== unused || name === declaredName) ? [oneLine(name, 100)] : [],
	);
	return { name: names[0] ?? "", names: [...new Set(names)], firmName: yieldsName ? undefined : oneLine(usual, 100) };
}

/** The further names that `pi-subagents` lets a file give. */
export function aliasesIn(fields: Fields, name: string): string[] {
	const read = (): string[] => {
		const group = fields.read("package", text);
		return [...(group ? [`${group}.${name}`] : []), ...(fields.read(["aliases", "alias"], list) ?? [])];
	};
	return attempt(`reading the aliases of ${name}`, read)?.map((alias) => oneLine(alias, 100)) ?? [];
}

/** The value of every `name:` line. Undefined if its names take a parser to read: they are not plain words, or run on. */
export function simpleNamesIn(content: string): string[] | undefined {
	if (MORE_NAMES_LINE.test(content.slice(0, 8192))) return undefined;
	const names = [...content.matchAll(NAME_LINE)].map(([, value = "", continuation]) =>
		continuation ? undefined : /^\s*(["']?)([\w-]+(?: [\w-]+)*)\1\s*$/.exec(value)?.[2],
	);
	return names.every((name) => name !== undefined) ? names : undefined;
}
