/** What an agent is called. */
import { posix } from "node:path";
import { attempt } from "../../util/debug.ts";
import { oneLine } from "../../util/text.ts";
import { type AgentFile, type Entry, isCopilots } from "../agent.ts";
import type { Fields } from "../fields/fields.ts";
import { list, text } from "../fields/schemas.ts";

/** Captures the value, and the start of an indented line after it. Matching the word first is the faster search. */
const NAME_LINE = /name(?<=^[^\S\n]*["']?name)["']?[^\S\n]*[:：=](.*)(?:(?=(\n\s*[ \t]\S))|)/gim;
const MORE_NAMES_LINE = /^[^\S\n]*["']?(alias(es)?|package)["']?[^\S\n]*[:：]/im;

export type Naming = Pick<Entry, "name" | "names" | "firmName">;

/**
 * @param written The value of its `name` field.
 * @param isOnlyPart It has no description, and so is an agent only through what declares it.
 */
export function namingOf(file: AgentFile, written: string | undefined, isOnlyPart = false): Naming {
	const { source, stem, declaredName, yieldsName } = file;
	const { dialect, bundle } = source;
	const base = posix.basename(stem);
	const withoutSuffix = stem.replace(/\.(agent|chatmode)$/i, "");
	// A file that is only a part of a role is called what Codex calls the role, and never by its path.
	const ofPath = declaredName && (isOnlyPart || yieldsName) ? declaredName : base;
	const usual = dialect === "opencode" ? stem : written || ofPath;
	const first =
		dialect === "copilot" ? posix.basename(withoutSuffix) : (!file.isEntry && written) || declaredName || usual;
	const names = [
		bundle?.kind === "plugin" && [bundle.name, ...stem.split("/").slice(0, -1), usual].join(":"),
		first,
		declaredName,
		(dialect !== "copilot" || written) && usual,
		written,
		isCopilots(source) && posix.basename(withoutSuffix),
		dialect === "copilot" && withoutSuffix.replaceAll("/", "--"),
		// This reaches one whose plain name is another agent's.
		yieldsName && bundle?.kind !== "plugin" && `${bundle?.name ?? dialect}:${first}`,
	].flatMap((name) => (name ? [oneLine(name, 100)] : []));
	const isFirm = !yieldsName && (!isOnlyPart || usual === (written || base));
	return { name: names[0] ?? "", names: [...new Set(names)], firmName: isFirm ? oneLine(usual, 100) : undefined };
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
