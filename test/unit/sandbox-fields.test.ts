import { homedir } from "node:os";
import { expect, test } from "vitest";
import { describeCommandsForConsent } from "../../src/agents/permissions/consent-commands.ts";
import { narrowAgentPermissions } from "../../src/agents/permissions/narrow.ts";
import { findFixableSandboxDenials } from "../../src/bridge/executor/denials.ts";
import { effectiveSandboxOf } from "../../src/domain/sandbox.ts";
import { sandboxPolicySchema } from "../../src/domain/schemas.ts";
import { withoutSecrets } from "../../src/launch/toolchains.ts";
import { agent, markdown, read } from "../support/agent-files.ts";
import { isWindows } from "../support/platform.ts";

test.for([
	["writable: ~/a, ../b c", { sandbox: "workspace-write", writable: [`${homedir()}/a`, "../b c"] }],
	["sandbox: read-only\nwritable:\n  - coverage", { sandbox: "read-only", writable: ["coverage"] }],
	["unix_sockets: yes", { unixSockets: true }],
	["unixSockets: false", { sandbox: "workspace-write", unixSockets: false }],
])("%s is understood", ([fields, expected]) => {
	expect(agent(fields)).toMatchObject(expected);
});

test.for(["writable: true", "writable: [$HOME/x]", "writable: [/data/*]", "unixSockets: [/run/x.sock]"])(
	"%s is refused",
	(fields) => expect(read(markdown(fields)).cause).toMatch(/list of paths|true or false/),
);

test.skipIf(isWindows)(
	"the fields narrow down the tree, and a limit that was stored without them grants neither (skipped on Windows, which has no sandbox)",
	() => {
		const boxed = (cwd, more) => ({ cwd, sandbox: { mode: "workspace-write", network: [], ...more } });
		const wide = boxed("/p", { writable: ["/data", "/cache/a"], unixSockets: true });
		const stored = {
			cwd: "/p",
			sandbox: sandboxPolicySchema.parse({ mode: "workspace-write", network: [], namedTools: [] }),
		};
		const granted = (...limits) => {
			const { writable, extraWritable, unixSockets } = effectiveSandboxOf(limits);
			return [writable, extraWritable.sort(), unixSockets];
		};
		expect(granted({ cwd: "/p/sub" }, wide)).toEqual(["/p/sub", ["/cache/a", "/data"], true]);
		expect(granted(boxed("/p", { writable: ["/data/x", "/cache", "/database"], unixSockets: true }), wide)).toEqual([
			"/p",
			["/cache/a", "/data/x"],
			true,
		]);
		expect([granted(wide, stored), granted(boxed("/p"), wide)]).toEqual(Array(2).fill(["/p", [], false]));
		const reader = boxed("/p", { mode: "read-only", writable: ["out", "../q"] });
		expect([granted(reader, wide), granted(wide, reader)]).toEqual(Array(2).fill([undefined, ["/p/out"], false]));
	},
);

test("a project's fields stay within the user's, and only they are added to what needs consent", () => {
	const project = agent("writable: [/data/x, /etc, out]\nunixSockets: true\ncheck: make");
	expect(narrowAgentPermissions(project, agent("writable: [/data]"))).toMatchObject({
		writable: ["/data/x"],
		unixSockets: false,
	});
	expect(describeCommandsForConsent(project).join()).toBe(
		"check: make,writable: /data/x,writable: /etc,writable: out,unixSockets: true",
	);
	expect(describeCommandsForConsent(agent("check: make\nnetwork: [a.com]"))).toEqual(["check: make"]);
});

test.for([
	["touch: cannot touch '/data/x': Read-only file system", ["writable"]],
	["mkdir /opt/go: read-only file system", ["writable"]],
	["Error: EROFS: read-only file system, open '/p/.mcp.json'", []],
	["bash: line 1: .vscode/tasks.json: Read-only file system", []],
	["fatal: Unable to create '/p/.git/index.lock': Read-only file system", []],
	[`touch: cannot touch '${homedir()}/.ssh/x': Read-only file system`, []],
	["Error: listen EPERM: operation not permitted /tmp/tsx-0/7.pipe", ["unixSockets"]],
	["dial unix /run/x.sock: socket: operation not permitted", ["unixSockets"]],
	["chown: changing ownership of 'a': Operation not permitted", []],
	["ping: socket: Operation not permitted", []],
])("%s names the fields %j", ([output, fields]) => {
	const denials = findFixableSandboxDenials(output, { writable: "/p", unixSockets: false }, "/p");
	expect(denials.map(({ field }) => field)).toEqual(fields);
});

test.for([
	[
		"registry=https://u:SECRET@r.test/\r\n//r.test/:_authToken=SECRET\r\n; SECRET\r\n_auth = SECRET",
		"registry=https://r.test/",
	],
	["@auth:registry=https://r.test/auth/\n//r.test/:_password=SECRET", "@auth:registry=https://r.test/auth/"],
	[
		'[registries.a]\nindex = "sparse+https://r.test/?k=SECRET"\ntoken = "SECRET"',
		'[registries.a]\nindex = "sparse+https://r.test/"',
	],
	[
		"<s><servers><server>\nSECRET</server></servers><!-- SECRET --><url>u</url><a.token>SECRET</a.token></s>",
		"<s><url>u</url></s>",
	],
	["-Xmx1g -Dhttp.proxyPassword=SECRET -Da=b", "-Xmx1g -Da=b"],
	["https://a:SECRET@one.test,https://two.test,direct", "https://one.test,https://two.test,direct"],
])("settings lose their secrets: %j", ([text, expected]) => {
	expect(withoutSecrets(text).trim()).toBe(expected);
});
