import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

test("listing the agent folders, which every start of pi does, imports no library", () => {
	const files = new Set(
		["folders", "trust", "agent"].map((name) => new URL(`../../src/agents/${name}.ts`, import.meta.url).href),
	);
	const packages = new Set<string>();
	for (const file of files) {
		const imports = readFileSync(new URL(file), "utf8").matchAll(/^import (?!type )[^;]*?"([^"]+)";/gm);
		for (const [, name] of imports) {
			if (name.startsWith(".")) files.add(new URL(name, file).href);
			else packages.add(name);
		}
	}
	expect([...packages].filter((name) => !/^(node:|@earendil-works\/)/.test(name))).toEqual([]);
});
