import { chmodSync, lstatSync, mkdtempSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { editOverridesFile, editOverridesText } from "../../../src/agents/overrides/edit-overrides.ts";
import { isWindows } from "../../support/platform.ts";

const OFF = { key: "disabled", value: true };
const ON = { key: "disabled", value: false };
const MODEL = { key: "model", value: "a/b" };

test.each([
	["// nothing yet", OFF, '// nothing yet\n{\n  "coder": { "disabled": true }\n}\n'],
	["", OFF, '{\n  "coder": { "disabled": true }\n}\n'],
	[
		'{ // mine\n\t"plan": "x" // cheap\n}',
		MODEL,
		'{ // mine\n\t"coder": { "model": "a/b" },\n\t"plan": "x" // cheap\n}',
	],
	["// 😀\n{ Coder: 'x', /* y */ }", MODEL, '// 😀\n{ Coder: "a/b", /* y */ }'],
	['{ "coder": ["x", /* or */ "y"] }', OFF, '{ "coder": { "model": ["x", /* or */ "y"], "disabled": true } }'],
	['{ "coder": false }', ON, '{ "coder": true }'],
	['{ "coder": false }', MODEL, '{ "coder": { "disabled": true, "model": "a/b" } }'],
	['{ "coder": "off" }', ON, '{ "coder": true }'],
	['{ "coder": 0 }', MODEL, '{ "coder": { "disabled": true, "model": "a/b" } }'],
	['{ "coder": { "enabled": false } }', ON, '{ "coder": { "enabled": true } }'],
	[
		'{ "coder": { "Model": "x" /* old */, "check": "t" } }',
		MODEL,
		'{ "coder": { "Model": "a/b" /* old */, "check": "t" } }',
	],
	['{ "coder": { "check": "t" } }', OFF, '{ "coder": { "disabled": true, "check": "t" } }'],
	['{ "coder": {} }', OFF, '{ "coder": { "disabled": true } }'],
	['{ "coder": "x", "coder": "y" }', MODEL, '{ "coder": "a/b", "coder": "a/b" }'],
])("%j keeps all but the one field", (before, change, after) => {
	expect(editOverridesText(before, ["coder"], change)).toBe(after);
});

test.skipIf(isWindows)(
	"a linked file keeps its link, its mode and its line ends, and a broken one is left alone (skipped on Windows, which has no modes)",
	async () => {
		const folder = mkdtempSync(join(tmpdir(), "overrides-"));
		onTestFinished(() => rmSync(folder, { recursive: true }));
		const [real, link] = [join(folder, "real.json"), join(folder, "link.json")];
		writeFileSync(real, Buffer.from('\ufeff{\r\n  // é\r\n  "plan": "x"\r\n}\r\n', "utf16le"));
		chmodSync(real, 0o644);
		symlinkSync(real, link);
		await Promise.all([editOverridesFile(link, ["coder"], OFF), editOverridesFile(link, ["plan"], MODEL)]);
		expect(readFileSync(real, "utf8")).toBe(
			'{\r\n  "coder": { "disabled": true },\r\n  // é\r\n  "plan": "a/b"\r\n}\r\n',
		);
		expect([lstatSync(link).isSymbolicLink(), statSync(real).mode & 0o777]).toEqual([true, 0o644]);

		writeFileSync(real, '{ "plan": ');
		await expect(editOverridesFile(link, ["coder"], OFF)).rejects.toThrow(/link.json was not changed: .*1:11/);
		expect(readFileSync(real, "utf8")).toBe('{ "plan": ');
	},
);
