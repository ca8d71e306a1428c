import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, sep } from "node:path";
import { expect } from "vitest";
import { possibleAgentNamesOf, readAgentFile } from "../../src/agents/reading/read.ts";
import { judgeToolCallByRules, strictestRuleEffect } from "../../src/rules/rules.ts";

export const KNOWN = {
	names: ["web_search", "deploy"],
	extensions: { web_search: ["web"], deploy: ["ops"] },
	complete: true,
};

export function readPath(path, dialect, stem) {
	const file = { source: { path, dialect, scope: "user" }, stem, size: statSync(path).size, version: "" };
	const entry = readAgentFile(file, KNOWN);
	// The catalog finds a file only under these names.
	expect(possibleAgentNamesOf(file)).toEqual(expect.arrayContaining(entry.names));
	return entry;
}
function withoutFolder(value, folder) {
	if (typeof value === "string") return value.replaceAll(folder + sep, "");
	if (Array.isArray(value)) return value.map((item) => withoutFolder(item, folder));
	if (typeof value !== "object" || value === null) return value;
	return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withoutFolder(item, folder)]));
}
export function read(content, dialect = "pi", stem = "file") {
	const folder = mkdtempSync(join(tmpdir(), "agents-"));
	try {
		writeFileSync(join(folder, "file"), content);
		const entry = readPath(join(folder, "file"), dialect, stem);
		// The folder differs from one reading to the next.
		return withoutFolder(entry, folder);
	} finally {
		rmSync(folder, { recursive: true });
	}
}
export const markdown = (fields) => `---\nname: a\ndescription: d\n${fields}\n---\nBody\n`;
export function agent(fields, dialect) {
	const entry = read(markdown(fields), dialect);
	expect(entry.cause).toBeUndefined();
	return entry.agent;
}

/** What an agent's rules say of a call in `/p`. */
export const judge = ({ ruleSets }, tool, input) =>
	strictestRuleEffect(ruleSets.map((rules) => judgeToolCallByRules(rules, { tool, input, cwd: "/p" }, ["/p"])));
