import { expect, test } from "vitest";
import { effectiveSandboxOf, intersectNetworkAccess } from "../../src/domain/sandbox.ts";
import { agent, markdown, read } from "../support/agent-files.ts";
import { isWindows } from "../support/platform.ts";

test.for([
	["runOn: ssh -o 'A b' box", { runOn: ["ssh", "-o", "A b", "box"] }],
	["runOn: [srun, -n1, --export=NONE]", { runOn: ["srun", "-n1", "--export=NONE"] }],
	[
		"runOn: KUBECONFIG=x kubectl exec -i pod --",
		{ runOn: ["env", "KUBECONFIG=x", "kubectl", "exec", "-i", "pod", "--"] },
	],
	["runOn: false", { runOn: undefined }],
	["Sandbox: Read-Only\nnetwork: A.com, *.b.com:443", { sandbox: "read-only", network: ["a.com", "*.b.com:443"] }],
	["network: false", { sandbox: "workspace-write", network: [] }],
])("%s is understood", ([fields, expected]) => {
	expect(agent(fields)).toMatchObject(expected);
});

test.for([
	["runOn: ssh box || true", /runOn.*one command/],
	["runOn: ssh $BOX", /runOn.*one command/],
	["sandbox: readonyl", /sandbox.*read-only/],
	["sandbx: read-only", /sandbx.*sandbox/],
	["sandbox read-only", /needs a colon/],
	["network: https://a.com", /without https/],
	['network: "*.com"', /list of domains/],
])("%s stops the agent, which would otherwise run here unconfined", ([fields, cause]) => {
	expect(read(markdown(fields)).cause).toMatch(cause);
});

test("two networks leave what both allow", () => {
	expect(intersectNetworkAccess(true, ["a.com"])).toEqual(["a.com"]);
	expect(
		intersectNetworkAccess(["*.a.com", "b.com:443", "c.com"], ["x.a.com:80", "a.com", "b.com", "evil-c.com"]),
	).toEqual(["b.com:443", "x.a.com:80"]);
});

test.skipIf(isWindows)(
	"a run writes only where it and every confined run above it may (skipped on Windows, which has no sandbox)",
	() => {
		const boxed = (cwd, mode = "workspace-write") => ({ cwd, sandbox: { mode, network: true } });
		const writable = (...limits) => effectiveSandboxOf(limits)?.writable;
		expect(effectiveSandboxOf([{ cwd: "/p" }])).toBeUndefined();
		expect(writable({ cwd: "/p/sub" }, boxed("/p"))).toBe("/p/sub");
		expect(writable({ cwd: "/" }, boxed("/p"))).toBe("/p");
		expect(writable(boxed("/q"), { cwd: "/p" })).toBe("/q");
		expect([writable(boxed("/p2"), boxed("/p")), writable(boxed("/p"), boxed("/p", "read-only"))]).toEqual([
			undefined,
			undefined,
		]);
	},
);
