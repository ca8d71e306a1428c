/** Works out the names by which an agent can be called, from its path, its fields and its dialect's conventions. */
import { posix } from "node:path";
import { tryOrLog } from "../../util/debug.ts";
import { oneLine } from "../../util/text.ts";
import { type AgentCatalogEntry, type AgentFile, isCopilotAgentFile } from "../agent.ts";
import type { AgentFieldReader } from "../fields/fields.ts";
import { stringListSchema, textFieldSchema } from "../fields/schemas.ts";

/**
 * Matches a `name:` line, capturing its value and the start of an indented continuation line, if there is one. The
 * pattern starts with the literal `name` and looks behind for the line start, because that searches faster.
 */
const NAME_LINE = /name(?<=^[^\S\n]*["']?name)["']?[^\S\n]*[:：=](.*)(?:(?=(\n\s*[ \t]\S))|)/gim;
const ALIAS_LINE = /^[^\S\n]*["']?(alias(es)?|package)["']?[^\S\n]*[:：]/im;

export type AgentNameAndAliases = Pick<AgentCatalogEntry, "name" | "names" | "priorityName">;

/**
 * Returns all names of the agent that a file defines, except the aliases that its fields list.
 * @param written The value of the file's `name` field.
 * @param isOnlyPart True if the file has no description, and is an agent only because a settings file declares it.
 */
export function agentNameAndAliasesOf(
	file: AgentFile,
	written: string | undefined,
	isRoleFragment = false,
): AgentNameAndAliases {
	const { source, stem, declaredName, ranksBelowBundled } = file;
	const { dialect, bundle } = source;
	const base = posix.basename(stem);
	const withoutSuffix = stem.replace(/\.(agent|chatmode)$/i, "");
	// A file that only supplies part of a Codex role takes the role's name, and never its own file name.
	const fallbackName = declaredName && (isRoleFragment || ranksBelowBundled) ? declaredName : base;
	const usual = dialect === "opencode" ? stem : written || fallbackName;
	const first =
		dialect === "copilot" ? posix.basename(withoutSuffix) : (!file.isInline && written) || declaredName || usual;
	const names = [
		bundle?.kind === "plugin" && [bundle.name, ...stem.split("/").slice(0, -1), usual].join(":"),
		first,
		declaredName,
		(dialect !== "copilot" || written) && usual,
		written,
		isCopilotAgentFile(source) && posix.basename(withoutSuffix),
		dialect === "copilot" && withoutSuffix.replaceAll("/", "--"),
		// A qualified name such as `copilot:plan` reaches an agent whose plain name a higher-ranking agent has taken.
		ranksBelowBundled && bundle?.kind !== "plugin" && `${bundle?.name ?? dialect}:${first}`,
	].flatMap((name) => (name ? [oneLine(name, 100)] : []));
	const hasPriorityName = !ranksBelowBundled && (!isRoleFragment || usual === (written || base));
	return {
		name: names[0] ?? "",
		names: [...new Set(names)],
		priorityName: hasPriorityName ? oneLine(usual, 100) : undefined,
	};
}

/** Returns the extra names that a file gives its agent with the `aliases` and `package` fields of `pi-subagents`. */
export function readAgentAliases(fields: AgentFieldReader, name: string): string[] {
	const read = (): string[] => {
		const group = fields.read("package", textFieldSchema);
		return [...(group ? [`${group}.${name}`] : []), ...(fields.read(["aliases", "alias"], stringListSchema) ?? [])];
	};
	return tryOrLog(`reading the aliases of ${name}`, read)?.map((alias) => oneLine(alias, 100)) ?? [];
}

/**
 * Returns the value of every `name:` line in a file, without parsing the file. Returns undefined if a parser is needed:
 * a name is not plain words or continues on the next line, or the file has aliases.
 */
export function scanForAgentNames(content: string): string[] | undefined {
	if (ALIAS_LINE.test(content.slice(0, 8192))) return undefined;
	const names = [...content.matchAll(NAME_LINE)].map(([, value = "", continuation]) =>
		continuation ? undefined : /^\s*(["']?)([\w-]+(?: [\w-]+)*)\1\s*$/.exec(value)?.[2],
	);
	return names.every((name) => name !== undefined) ? names : undefined;
}
