// Runs the contract tests on other versions of pi than the lock file's, each in a temporary copy of the project.
//
//   npm run test:contract            the oldest supported pi, and the newest published one
//   npm run test:contract -- 1.10.2  the given versions
//
// A failure on a pi that is newer than ours is reported and does not fail the script: no commit here caused it.
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const OLDEST = "1.10.0";
const PI = "@earendil-works/pi-coding-agent";
const CONTRACT_TESTS = ["test/pi-contract.test.ts", "test/tool-paths-contract.test.ts", "test/runs/blank.test.ts"];
const COPIED = [
	"package.json",
	"package-lock.json",
	".npmrc",
	"vitest.config.ts",
	"master.md",
	"agents",
	"src",
	"test",
];

const root = resolve(import.meta.dirname, "..");
const readJson = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
const npm = (args, cwd) =>
	spawnSync("npm", args, { cwd, shell: process.platform === "win32", encoding: "utf8", stdio: ["ignore", "pipe", 2] });

/** Installs a version of pi in `copy` and runs the contract tests there. Returns the names of what failed. */
function failuresOn(version, copy) {
	for (const name of COPIED) cpSync(join(root, name), join(copy, name), { recursive: true });
	const packages = Object.keys(readJson(root, "package.json").devDependencies)
		.filter((name) => name.startsWith("@earendil-works/"))
		.map((name) => `${name}@${version}`);
	const flags = ["--save-dev", "--save-exact", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
	if (npm(["install", ...flags, ...packages], copy).status !== 0) return ["`npm install`, so no test ran"];

	const reporters = ["--reporter=default", "--reporter=json", "--outputFile=results.json"];
	const vitest = ["node_modules/vitest/vitest.mjs", "run", ...reporters, ...CONTRACT_TESTS];
	const { status } = spawnSync(process.execPath, vitest, { cwd: copy, stdio: "inherit" });
	const files = existsSync(join(copy, "results.json")) ? readJson(copy, "results.json").testResults : [];
	const failures = CONTRACT_TESTS.flatMap((file) => {
		const tests = files.find(({ name }) => name.replaceAll("\\", "/").endsWith(file))?.assertionResults ?? [];
		if (tests.length === 0) return [`${file}, which did not load`];
		return tests.filter((test) => test.status === "failed").map((test) => `${file}: ${test.fullName}`);
	});
	return status === 0 || failures.length > 0 ? failures : ["vitest, outside any test"];
}

function newestPublished() {
	const { status, stdout } = npm(["view", `${PI}@latest`, "version"], root);
	if (status === 0) return [stdout.trim()];
	console.log("The newest pi was not tested: `npm view` could not say which version that is.");
	return [];
}

const locked = readJson(root, "package-lock.json").packages[`node_modules/${PI}`].version;
const given = process.argv.slice(2);
if (!given.every((version) => /^\d+\.\d+\.\d+(-[\w.]+)?$/.test(version))) {
	console.error(`Give exact versions of pi, as in: npm run test:contract -- ${OLDEST}`);
	process.exit(2);
}

for (const version of given.length > 0 ? given : [OLDEST, ...newestPublished()]) {
	if (version === locked) {
		console.log(`pi ${version}: skipped. It is the version in the lock file, on which \`npm test\` runs these tests.`);
		continue;
	}
	const copy = mkdtempSync(join(tmpdir(), "pi-contract-"));
	try {
		const failures = failuresOn(version, copy);
		const isNewer = version.localeCompare(locked, "en", { numeric: true }) > 0;
		const consequence = isNewer ? ` This does not block, since the project is developed on ${locked}.` : "";
		console.log(`pi ${version}: the contract ${failures.length === 0 ? "holds." : `is broken.${consequence}`}`);
		for (const failure of failures) console.log(`  FAILED ${failure}`);
		if (failures.length > 0 && !isNewer) process.exitCode = 1;
	} finally {
		rmSync(copy, { recursive: true, force: true });
	}
}
