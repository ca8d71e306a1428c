import { expect, test } from "vitest";
import { ADVICE_FOR_SCRIPT_USER } from "../../src/domain/advice.ts";
import { parseWorkArguments } from "../../src/ui/commands/work-arguments.ts";

test.for([
	["undo", "a-1 markers", { name: "a-1", withMarkers: true, paths: undefined }],
	[
		"undo",
		String.raw`a-1 'my file' “b c” src\x.go markers -- -rf`,
		{ withMarkers: true, paths: ["my file", "b c", "src\\x.go", "-rf"] },
	],
	["diff", "a-1 markers", { paths: ["markers"] }],
	["apply", "all —verify", { name: "all", verify: true }],
	["apply", '--check="go test ./..." a-1', { name: "a-1", verify: true, check: "go test ./..." }],
	["commit", 'a-1 -m "Say \\"hi\\"\n\nBody" --branch=fix/x', { message: 'Say "hi"\n\nBody', branch: "fix/x" }],
])("/agents %s %s", ([command, text, parsed]) => {
	expect(parseWorkArguments(command, text)).toMatchObject(parsed);
});

test.for([
	["undo", "a-1 -dash.py", "If -dash.py is a file, write ./-dash.py"],
	["undo", "a-1 --verify", "Unknown option '--verify'"],
	["undo", "a-1 'open", "quote is not closed"],
	["apply", "all src", "Usage"],
	["apply", "a-1 markers --verify", "cannot be verified"],
	["apply", "a-1 --check ''", "--check needs a value"],
	["discard", "a-1 src", "Usage"],
	["commit", "a-1 -m two words", "Usage"],
	["commit", "a-1 --branch", "argument missing"],
])("/agents %s %s is refused", ([command, text, fault]) => {
	expect(() => parseWorkArguments(command, text)).toThrow(fault);
});

test("a path in a script's advice stays text in the shell", () => {
	expect(ADVICE_FOR_SCRIPT_USER.actionOnPaths("undo", { sessionId: "id" }, ["$(x)`y`"])).toBe(
		"pi -p \"/agents undo id '\\$(x)\\`y\\`'\"",
	);
});
