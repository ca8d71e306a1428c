// Keeps the compiled code of this extension's modules. pi's loader runs each through `vm.runInThisContext`, which Node's
// compile cache does not cover. The code is stored as the process exits, so that it has every function that has run.
const { createHash } = require("node:crypto");
const { existsSync, readFileSync, renameSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");
const vm = require("node:vm");

const SOURCES = join(__dirname, "..", "..", "..", "src");
const folder = process.env.QUICK_START_CACHE;
const { runInThisContext } = vm;
const uncached = new Map();

vm.runInThisContext = (code, options) => {
	if (!options?.filename?.startsWith(SOURCES)) return runInThisContext(code, options);
	const file = join(folder, `script-${createHash("sha1").update(code).digest("hex")}`);
	const cachedData = existsSync(file) ? readFileSync(file) : undefined;
	const script = new vm.Script(code, { ...options, cachedData });
	if (!cachedData) uncached.set(file, script);
	return script.runInThisContext(options);
};

process.once("exit", () => {
	try {
		for (const [file, script] of uncached) {
			writeFileSync(`${file}.${process.pid}`, script.createCachedData());
			renameSync(`${file}.${process.pid}`, file);
		}
	} catch {
		// Some tests run pi with a full disk, or as another user. A later process then stores the code.
	}
});
