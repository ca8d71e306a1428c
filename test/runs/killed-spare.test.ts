import { join } from "node:path";
import { delegate, expect, test } from "../support/index.ts";

test("a spare that is killed just as a call takes it is replaced, but only once", async ({ box }) => {
	box.useWarmStart();
	// The first three processes kill themselves on the host's first message, when the host has already chosen them.
	const log = box.write(join(box.root, "killed"), "");
	const code = `const fs = require("node:fs"), log = ${JSON.stringify(log)};
		if (process.argv[1]?.endsWith("load-pi.mjs")) process.once("message", () => {
			if (fs.readFileSync(log).length === 3) return;
			fs.appendFileSync(log, "x");
			process.kill(process.pid, "SIGKILL");
		});`;
	box.preload(code);
	box.model.script({ work: ["ok"] });
	const host = await box.run([delegate({ task: "work" }), delegate({ task: "work" })]);
	expect(host.results()).toMatchObject([
		{ status: "failed", text: expect.stringContaining("killed by SIGKILL") },
		{ status: "completed", output: "ok" },
	]);
	expect([box.read(log), box.model.of("work").length]).toEqual(["xxx", 1]);
});
