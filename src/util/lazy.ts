/** Loads modules on first use, so that they do not slow down pi's start. */
import { createRequire } from "node:module";

/** Loads a package synchronously at its first use, for code that cannot await a dynamic import. */
export const requireLazily: <Library>(name: string) => Library = createRequire(import.meta.url);

/** Wraps a function so that it runs only on the first call, and every later call returns the first call's result. */
export function once<Args extends unknown[], Result>(make: (...args: Args) => Result): (...args: Args) => Result {
	let made: { result: Result } | undefined;
	return (...args) => {
		made ??= { result: make(...args) };
		return made.result;
	};
}

let lastLoad: Promise<unknown> = Promise.resolve();

/**
 * Runs a dynamic import after all earlier ones have finished. Every dynamic import must go through this function,
 * because pi's module loader returns a partly evaluated module to an import that overlaps another.
 */
export function importSerially<Module>(importIt: () => Promise<Module>): Promise<Module> {
	const loading = lastLoad.then(importIt, importIt);
	lastLoad = loading;
	return loading;
}

/**
 * The key on `globalThis` for preloaded modules. pi's loader evaluates an extension's modules again at every load, so a
 * module-level variable would not keep them.
 */
const PRELOADED = Symbol.for("pi-subagent-isolation.preloaded");
const globals = globalThis as { [PRELOADED]?: Record<string, unknown> };

/** Imports a module and keeps it on `globalThis` under `name`, where `preloadedOrImport` finds it. */
export async function preloadModule(name: string, importIt: () => Promise<unknown>): Promise<void> {
	globals[PRELOADED] = { ...globals[PRELOADED], [name]: await importSerially(importIt) };
}

/** Returns the module that was preloaded under `name`, or imports the module if it was not preloaded. */
export async function preloadedOrImport<Module>(name: string, importIt: () => Promise<Module>): Promise<Module> {
	return (globals[PRELOADED]?.[name] as Module | undefined) ?? importSerially(importIt);
}
