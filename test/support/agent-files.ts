import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { possibleNames, readAgentFile } from "../../src/agents/read.ts";

const KNOWN = { names: ["web_search"], complete: true };

export function readPath(path, dialect, stem) {
	const file = { source: { path, dialect, scope: "user" }, stem, size: statSync(path).size, version: "" };
	const entry = readAgentFile(file, KNOWN);
	// The catalog finds a file only under these names.
	if (entry) expect(possibleNames(file)).toContain(entry.name);
	return entry;
}
export function read(content, dialect = "pi", stem = "file") {
	const folder = mkdtempSync(join(tmpdir(), "agents-"));
	try {
		writeFileSync(join(folder, "file"), content);
		const entry = readPath(join(folder, "file"), dialect, stem);
		// The folder differs from one reading to the next.
		if (entry) entry.source.path = "file";
		return entry;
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
