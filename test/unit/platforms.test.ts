// Rules and messages that differ on macOS and Windows.
import { describe, expect, test } from "vitest";
import { patternsOfToolScope, rulesOfScopedToolBan } from "../../src/agents/permissions/tool-scopes.ts";
import { explainSandboxProbeFailure, mayUseLoopback } from "../../src/launch/sandbox.ts";
import { agent, judge } from "../support/agent-files.ts";

test.for([
	["C:\\x\\**", "C:/x/**"],
	["~\\priv\\**", "~/priv/**"],
	["%USERPROFILE%\\priv\\", "~/priv/**"],
	[".\\dot\\**", "dot/**"],
	["\\\\server\\share\\**", "//server/share/**"],
])("the path %s in a rule is %s", ([scope, pattern]) => {
	expect(patternsOfToolScope("read", scope)).toEqual([pattern]);
});

test("on Windows, a ban on a Git Bash path holds on that drive and in the project", () => {
	const patternsOn = (platform) => [
		...new Set(rulesOfScopedToolBan("edit", "/c/keys/**", platform).map(({ pattern }) => pattern)),
	];
	expect(["win32", "linux"].map(patternsOn)).toEqual([["c/keys/**", "/c/keys/**"], ["c/keys/**"]]);
});

describe.for([
	{
		ban: "Read(.env)",
		refused: [
			...["Get-Content .env", "gc -Raw .\\sub\\.env", "type .ENV", "Get-Content -Path:a,.env", "$x = (cat .env)"],
			...["Select-String -Path .env -Pattern KEY", "Copy-Item -Destination x -Path .env", "'A=1' | Out-File .env"],
			...["Set-Content -Value 1 -LiteralPath .env", "cmd /c type .env"],
		],
		allowed: ["Get-Content .env.example", "Select-String -Path a -Pattern .env", "Set-Content a -Value .env"],
	},
	{
		ban: "Read(/app/secret/**)",
		refused: ["Set-Location app; gc secret\\key", "cd app; cd secret; gc key", "Push-Location app\\secret; del key"],
		allowed: ["cd app; gc key", "sl other; gc app\\secret\\key"],
	},
	{ ban: "Bash(rm:*)", refused: ["Remove-Item x", "ls | ri", "DEL x", "rd /s x"], allowed: ["Get-Item x", "echo del"] },
	{
		ban: "Bash(rm -rf:*)",
		refused: ["Remove-Item x -Recurse -Force", "rm -r -fo x", "cmd /c rd /s /q x"],
		allowed: ["Remove-Item -Force x", "Remove-Item -Filter *.o x"],
	},
	{ ban: "PowerShell(Remove-Item:*)", refused: ["rm x", "erase x"], allowed: ["Rename-Item x y"] },
])("in PowerShell, $ban", ({ ban, refused, allowed }) => {
	const verdictOf = (command) => judge(agent(`disallowedTools: ${ban}`, "claude"), "powershell", { command });
	test.for(refused)("refuses %s", (command) => expect(verdictOf(command)).toBe("deny"));
	test.for(allowed)("allows %s", (command) => expect(verdictOf(command)).toBe("allow"));
});

test("from Git Bash, a ban follows a command into PowerShell and cmd.exe, and bash's own `type` stays allowed", () => {
	const banned = agent("disallowedTools: Read(.env), Bash(rm:*)", "claude");
	const commands = ["powershell -Command 'gc sub\\.env'", "pwsh.exe -c Remove-Item x", "cmd //c del x", "type .env"];
	expect(commands.map((command) => judge(banned, "bash", { command }))).toEqual(["deny", "deny", "deny", "allow"]);
});

test("on macOS a sandbox reaches the machine's localhost only if its file names that without a port", () => {
	const networks = [[], ["example.com"], ["localhost:5432"], ["localhost"], true];
	expect(networks.map((network) => mayUseLoopback(network, "darwin"))).toEqual([false, false, false, true, true]);
	expect(mayUseLoopback([], "linux")).toBe(true);
});

test("a sandbox that cannot start gets the advice for its system", () => {
	const [onMac, onLinux] = ["darwin", "linux"].map((platform) =>
		explainSandboxProbeFailure("it was not found", platform),
	);
	expect([onMac.includes("apt"), onMac.includes("sandbox-exec"), onLinux.includes("apt install")]).toEqual([
		false,
		true,
		true,
	]);
});
