/** Parses TOML, the format of Codex's agent files and settings, and reports errors with their line numbers. */
import { requireLazily } from "../../util/lazy.ts";
import { errorMessage, escapeRegExp, isRecord } from "../../util/text.ts";
import { AgentFileError } from "../agent.ts";
import { AgentFieldReader, type ParsedAgentFile } from "../fields/fields.ts";

export function parseTomlAgentFile(toml: string): ParsedAgentFile {
	const fields = Object.entries(parseTomlTable(toml)).map(([key, value]) => ({
		key,
		value,
		get line(): number {
			const at = toml.search(new RegExp(`^[ \\t]*\\[*["']?${escapeRegExp(key)}["']?[ \\t]*[=.\\]]`, "m"));
			return toml.slice(0, Math.max(at, 0)).split("\n").length;
		},
	}));
	return { fields: new AgentFieldReader(fields), body: "" };
}

export function parseTomlTable(toml: string): Record<string, unknown> {
	try {
		// Text copied from a web page can contain no-break spaces, which TOML does not accept as whitespace.
		return requireLazily<typeof import("smol-toml")>("smol-toml").parse(toml.replaceAll("\u00a0", " "));
	} catch (error) {
		const line = isRecord(error) && typeof error.line === "number" ? error.line : 1;
		throw new AgentFileError(line, errorMessage(error).split("\n")[0] ?? "invalid TOML", { cause: error });
	}
}
