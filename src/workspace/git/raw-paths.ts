/** A file's name need not be UTF-8, so paths are kept as git gives them: one character a byte, relative, with `/`. */
import { lstatSync, type Stats } from "node:fs";
import { relative, sep } from "node:path";
import { errorCode } from "../../util/text.ts";

export type RawPath = string;

export const bytesOf = (raw: string): Buffer => Buffer.from(raw, "latin1");
export const rawOf = (text: string): string => Buffer.from(text).toString("latin1");
export const textOf = (raw: string): string => bytesOf(raw).toString();

export const rawPath = (absolute: string, root: string): RawPath =>
	rawOf(relative(root, absolute).replaceAll(sep, "/"));

export const onDisk = (root: string, path: RawPath): Buffer => Buffer.concat([Buffer.from(`${root}/`), bytesOf(path)]);

/** The top is "". */
export const parentOf = (path: RawPath): RawPath => path.slice(0, Math.max(0, path.lastIndexOf("/")));
export const childOf = (folder: RawPath, name: string): RawPath => (folder === "" ? name : `${folder}/${name}`);

/** The folders above a path, outermost first and without the top. */
export function foldersAbove(path: RawPath): RawPath[] {
	const parent = parentOf(path);
	return parent === "" ? [] : [...foldersAbove(parent), parent];
}

export const isAtOrUnder = (path: RawPath, places: ReadonlySet<RawPath>): boolean =>
	path !== "" && (places.has(path) || isAtOrUnder(parentOf(path), places));

/** Undefined if nothing is there. Throws if the system will not say. */
export function statAt(root: string, path: RawPath): Stats | undefined {
	try {
		return lstatSync(onDisk(root, path), { throwIfNoEntry: false });
	} catch (error) {
		if (["ENOTDIR", "ELOOP"].includes(errorCode(error) ?? "")) return undefined;
		throw error;
	}
}

/** Differs after any change to the file. */
export const signatureOf = (stats: Stats | undefined): string =>
	stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : "";
