/** Works out the names by which an agent file can refer to a pi extension. */
import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, extname, join } from "node:path";
import { tryOrLog } from "../../util/debug.ts";
import { parseJsonObject } from "../../util/text.ts";

/** What pi reports about where an extension was loaded from. */
export interface ExtensionOrigin {
	path: string;
	/** The extension's source as given in pi's settings or with `-e`, such as `npm:@scope/name@1`. */
	source: string;
	origin: string;
	baseDir?: string;
}

/**
 * Returns an extension's names in lower case: the name of its file (or of its folder, if the file is `index`), and the
 * name of its package with and without the npm scope.
 */
export function extensionNamesOf({ path, source, origin, baseDir }: ExtensionOrigin): string[] {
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
	const name = existsSync(path) && tryOrLog(`reading ${path}`, () => parseJsonObject(readFileSync(path, "utf8"))?.name);
	return typeof name === "string" ? name : undefined;
}
