/** What people call an extension. */
import { basename, dirname, extname } from "node:path";

export interface ExtensionOrigin {
	path: string;
	/** As pi's settings or `-e` give it, such as `npm:@scope/name@1`. */
	source: string;
	origin: string;
}

/** In lower case: its file's name, or its folder's for an `index`, and its package's with and without the scope. */
export function extensionNames({ path, source, origin }: ExtensionOrigin): string[] {
	if (path.startsWith("builtin:")) return [path.slice("builtin:".length)];
	const file = basename(path, extname(path));
	const ofPackage = origin === "package" ? source.replace(/^npm:|(?<=\w)@[^/]*$|(\.git)?[/\\]*$/g, "") : undefined;
	const names = [file === "index" ? basename(dirname(path)) : file, ofPackage, ofPackage && basename(ofPackage)];
	return [...new Set(names.flatMap((name) => name?.toLowerCase() || []))];
}
