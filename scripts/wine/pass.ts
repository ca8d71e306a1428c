// Runs the portable pass without vitest, whose native code does not load under Wine 8.
import { PORTABLE_PASS, runInSandbox } from "../../test/portable/pass.ts";

const [only = ""] = process.argv.slice(2);
for (const [name, scenario] of Object.entries(PORTABLE_PASS).filter(([name]) => name.includes(only))) {
	try {
		await runInSandbox(scenario);
		console.log(`passed: ${name}`);
	} catch (error) {
		console.log(`FAILED: ${name}\n${error.stack}`);
		process.exitCode = 1;
	}
}
process.exit();
