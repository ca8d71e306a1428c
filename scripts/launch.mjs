// Runs a script under a Node that pi supports, with the dependencies installed. This file itself runs on any Node.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = dirname(dirname(fileURLToPath(import.meta.url)));
const windows = process.platform === "win32";

function fail(message) {
	console.error(message);
	process.exit(1);
}

function isNewEnough(node) {
	const [major, minor] = (spawnSync(node, ["-p", "process.versions.node"], { encoding: "utf8" }).stdout ?? "")
		.split(".")
		.map(Number);
	return major > 22 || (major === 22 && minor >= 19);
}

function findNode() {
	if (isNewEnough(process.execPath)) return process.execPath;
	const prefix = join(root, ".node");
	const fetched = windows ? join(prefix, "node.exe") : join(prefix, "bin", "node");
	if (isNewEnough(fetched)) return fetched;

	console.error(`pi needs Node 22.19 or later, and this is ${process.version}. Fetching one into .node/ ...`);
	const channel = ["--override-channels", "--channel", "conda-forge"];
	spawnSync("micromamba", ["create", "--yes", "--quiet", "--prefix", prefix, ...channel, "nodejs>=22.19,<23"], {
		stdio: ["ignore", 2, 2],
	});
	if (isNewEnough(fetched)) return fetched;
	return fail("Could not fetch it. Install Node 22.19 or later, or micromamba, and run this again.");
}

function installDependencies(env) {
	const stamp = join(root, "node_modules", ".installed-lock");
	const wanted = createHash("sha256")
		.update(readFileSync(join(root, "package-lock.json")))
		.digest("hex");
	if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
	const { status } = spawnSync("npm", ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"], {
		cwd: root,
		env,
		shell: windows,
		stdio: ["ignore", 2, 2],
	});
	if (status !== 0) fail("`npm ci` failed. Fix the error above and run this again.");
	writeFileSync(stamp, wanted);
}

const node = findNode();
const env = { ...process.env, PATH: `${dirname(node)}${delimiter}${process.env.PATH}` };
installDependencies(env);
process.exit(spawnSync(node, process.argv.slice(2), { cwd: root, env, stdio: "inherit" }).status ?? 1);
