// Fills Node's compile cache as pi exits. Node would store a module as soon as it is loaded, when none of its functions
// is compiled yet. A module that is compiled a second time comes from V8's memory, with every function that has run.
const { enableCompileCache, flushCompileCache, registerHooks } = require("node:module");
const { compileSourceTextModule } = require("internal/modules/esm/utils");

const sources = new Map();
registerHooks({
	load(url, context, next) {
		const loaded = next(url, context);
		if (loaded.format === "module") sources.set(url, String(loaded.source));
		return loaded;
	},
});

process.once("exit", () => {
	delete process.env.NODE_DISABLE_COMPILE_CACHE;
	enableCompileCache(process.env.QUICK_START_CACHE);
	// Node caches only the modules that have a loader, and does not look at what it is.
	for (const [url, source] of sources) compileSourceTextModule(url, source, {});
	flushCompileCache();
});
