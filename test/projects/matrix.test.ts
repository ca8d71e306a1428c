// Real pi on a real project of each toolchain.
import { expect, test } from "../support/index.ts";
import { createProject, hasToolchain } from "./project.ts";
import { TOOLCHAINS } from "./toolchains.ts";

for (const name of Object.keys(TOOLCHAINS)) {
	test.skipIf(!hasToolchain(name))(`${name}: the project's own check tells the two changes apart`, async ({ box }) => {
		const { toolchain, run } = await createProject(box, name);
		await run(`${toolchain.good} && ! git diff --quiet && ${toolchain.check}`);
		await expect(run(`${toolchain.breaking} && ${toolchain.check}`)).rejects.toThrow("Goodbye");
	});
}
