/** What people call an extension. */
import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, extname, join } from "node:path";
import { attempt } from "../../util/debug.ts";
import { parseRecord } from "../../util/text.ts";

export interface ExtensionOrigin {
	path: string;
	/** As pi's settings or `-e` give it, such as `npm:@scope/name@1`. */
	source: string;
	origin: string;
	baseDir?: string;
}

/** In lower case: its file's name, or its folder's for an `index`, and its package's with and without the scope. */
export function extensionNames({ path, source, origin, baseDir }: ExtensionOrigin): string[] {
	if (path.startsWith("builtin:")) return [path.slice("builtin:".length)];
	const file = basename(path, extname(path));
	const ofPackage = origin === "package" ? source.replace(/^npm:|(?<=\w)@[^/]*$|(\.git)?[/\\]*$/g, "") : undefined;
	const ofPackages = [ofPackage, ofPackage && baseDir && nameInManifest(baseDir)].flatMap((name) =>
		name ? [name, basename(name)] : [],
	);
	const names = [file === "index" ? basename(dirname(path)) : file, ...ofPackages];
	return [...new Set(names.map((name) => name.toLowerCase()))];
}

function nameInManifest(directory: string): string | undefined {
	const path = join(directory, "package.json");
	const name = existsSync(path) && attempt(`reading ${path}`, () => parseRecord(readFileSync(path, "utf8"))?.name);
	return typeof name === "string" ? name : undefined;
}
