// Each toolchain in a real sandbox: it fetches with the user's settings, and the user's caches serve it and stay unchanged.
import { hasBubblewrap } from "../support/engines.ts";
import { bash, expect, test } from "../support/index.ts";
import { createProject, hasToolchain } from "./project.ts";
import { TOOLCHAINS } from "./toolchains.ts";

/** pip asks its index even for what it has cached, and a venv cannot be filled from the cache without one. */
const OFFLINE = {
	npm: "npm ci --offline",
	pnpm: "pnpm install --offline",
	pip: "true",
	maven: "mvn -B -q -o test-compile",
};

for (const name of Object.keys(TOOLCHAINS)) {
	test.skipIf(!hasToolchain(name) || !hasBubblewrap())(
		`${name} works in a sandbox from the user's caches offline, and from a registry without them`,
		async ({ box }) => {
			const { toolchain, mirror, run, emptyCaches } = await createProject(box, name);
			const home = () => run("find . -path ./agent -prune -o -type f -printf '%p %s %T@\\n' | sort", box.home);
			async function work(task, network, fetch) {
				const before = await home();
				box.agent("boxed", `network: ${network}`);
				box.model.script({ [task]: [bash(`${fetch} && ${toolchain.check} && echo PASSED`)] });
				const result = await box.delegate({ agent: "boxed", task });
				expect(box.model.outputs(task)[0]).toMatch(/PASSED\n$/);
				expect([result.status, result.files, await home()]).toEqual(["completed", [], before]);
			}

			if (name !== "pip") await run(`rm -rf ${toolchain.environment.join(" ")}`);
			await work("offline", false, OFFLINE[name] ?? toolchain.fetch);
			expect(mirror.requests).toEqual([]);

			await emptyCaches();
			await work("online", `[${mirror.address}]`, toolchain.fetch);
			expect(mirror.requests.join()).toContain(toolchain.dependency);
		},
	);
}
