// Real pi on a real project of each toolchain, in each tool location. The agent breaks the code, which its check must
// notice, and then makes a good change. That change is applied and undone, and the user's environment must be as before.

import { join } from "node:path";
import { onTestFinished } from "vitest";
import { hasBubblewrap, hasSshd, startSshd } from "../support/engines.ts";
import { gitState } from "../support/files.ts";
import { bash, control, delegate, expect, test } from "../support/index.ts";
import { writeFiles } from "./mirror.ts";
import { createProject, hasToolchain } from "./project.ts";
import { expectSandboxToUseCaches } from "./sandbox-caches.ts";

/** What a check writes when it runs in the checkout itself, as it does when the user runs it. */
const BUILD_OUTPUT = /(^|\/)(target|__pycache__|\.pytest_cache)\//;

/** Starts an sshd whose user has the same tools and settings as the local one, and empty caches. */
async function remoteFields(box, { toolchain, mirror }) {
	const ssh = await startSshd();
	onTestFinished(ssh.stop);
	writeFiles(join(ssh.folder, "home"), toolchain.settings(mirror.url));
	const variables = ["PATH", "RUSTUP_HOME"].filter((name) => box.env[name]).map((name) => `${name}='${box.env[name]}'`);
	// The flag lets anyone but root remove Go's module cache, which is otherwise read-only.
	const runOn = [...ssh.prefix, "env", ...variables, "GOFLAGS=-modcacherw"];
	return `runOn: ${JSON.stringify(runOn)}\nsetup: ${toolchain.fetch}`;
}

/** In a copy, the agent also reinstalls the dependencies, which must not reach the user's own. */
const LOCATIONS = {
	worktree: { isCopy: true, reinstalls: true, sharesCaches: true, fields: () => "isolation: worktree" },
	remote: { isCopy: true, fields: remoteFields, isMissing: !hasSshd() },
	sandbox: { fields: () => "sandbox: workspace-write", isMissing: !hasBubblewrap() },
	"sandboxed-worktree": {
		...{ isCopy: true, reinstalls: true, isMissing: !hasBubblewrap() },
		fields: (_box, { mirror }) => `isolation: worktree\nnetwork: [${mirror.address}]`,
	},
	checkout: { sharesCaches: true, fields: () => "" },
};
const locations = Object.entries(LOCATIONS).filter(([, { isMissing }]) => !isMissing);
for (const [location, { isMissing }] of Object.entries(LOCATIONS))
	if (isMissing) test.skip(`${location}: skipped without sshd or bubblewrap`);

/** The user's git state, the source file, and the size, mode, time and link of every other file and cached package. */
async function environmentOf(box, { toolchain, run }) {
	const list = async (folders, cwd) =>
		(
			await run(
				`set -o pipefail; find ${folders} -name .git -prune -o ! -type d -printf '%p %s %m %T@ %l\\n' | sort`,
				cwd,
			)
		).split("\n");
	return {
		git: gitState(box),
		source: box.read(toolchain.source),
		files: (await list(".", box.project)).filter((line) => !line.startsWith(`./${toolchain.source} `)),
		caches: await list(toolchain.caches.join(" "), box.home),
	};
}

const differences = (before, after) => ({
	gone: [...new Set(before).difference(new Set(after))],
	added: [...new Set(after).difference(new Set(before))],
});

/** Defines the test of one toolchain. */
export function testToolchain(name) {
	const title = `${name}: a breaking change fails its check, and a good one passes, applies and undoes`;
	test.skipIf(!hasToolchain(name))(title, async ({ box }) => {
		const project = await createProject(box, name);
		const { toolchain } = project;
		const repair = `sed -i 's/"Goodbye, "/"Hello, "/' ${toolchain.source} && ${toolchain.good}`;
		const seen = {};
		const replies = [];
		for (const [location, { fields, isCopy, reinstalls }] of locations) {
			box.agent(location, `${await fields(box, project)}\ncheck: ${toolchain.check}`);
			const fix = bash(
				`${repair} && ${reinstalls ? (toolchain.reinstall ?? toolchain.fetch) : "true"} && echo REPAIRED`,
			);
			box.model.script({ [location]: [bash(toolchain.breaking), "done", fix] });
			seen[location] = {};
			const look = (moment, reply) => async () => {
				seen[location][moment] = await environmentOf(box, project);
				return reply;
			};
			replies.push(
				look("before", delegate({ agent: location, task: location })),
				...(isCopy ? [look("unapplied", control("apply", `${location}-1`))] : []),
				look("applied", control("undo", `${location}-1`)),
				look("undone", bash("true")),
			);
		}
		const host = await box.run(replies);

		for (const [index, [location, { isCopy, sharesCaches }]] of locations.entries()) {
			const check = (value) => expect.soft(value, location);
			const { status, files, text } = host.results()[index];
			check({ status, files, text }).toEqual({
				...{ status: "completed", files: [toolchain.source] },
				text: expect.stringContaining(`The check \`${toolchain.check}\` passed.`),
			});
			check(text).not.toMatch(/Warning|lacks|not applied, and are only/);
			check(box.model.of(location)[2]?.last).toContain("Goodbye");
			check(box.model.of(location)[3]?.last).toMatch(/REPAIRED\n$/);

			const { before, unapplied = before, applied, undone } = seen[location];
			check(unapplied.source).toBe(before.source);
			check(applied.source).toBe(before.source.replace("unused", "much better"));
			check([undone.source, undone.git]).toEqual([before.source, before.git]);
			const ownFiles = ({ files }) => files.filter((line) => isCopy || !BUILD_OUTPUT.test(line));
			check(differences(ownFiles(before), ownFiles(undone))).toEqual({ gone: [], added: [] });
			// Only an agent that runs as the user, on this machine, may add to the user's caches or renew an entry.
			const entries = ({ caches }) => caches.map((line) => (sharesCaches ? line.split(" ")[0] : line));
			const added = sharesCaches ? expect.any(Array) : [];
			check(differences(entries(before), entries(undone))).toEqual({ gone: [], added });
		}
		expect(host.results("subagent_control").filter(({ isError }) => isError)).toEqual([]);
		if (hasBubblewrap()) await expectSandboxToUseCaches(box, name, project);
	});
}
