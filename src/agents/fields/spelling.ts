/** The spellings of keys and values that count as the same. */

/** `canDelegate`, `can_delegate` and `Can-Delegate` are one key. */
export function fieldKey(key: string): string {
	return key.toLowerCase().replace(/[\s_-]/g, "");
}

/** Removes one pair of straight or curly quotes from around the text. */
export function unquote(text: string): string {
	return /^(?:"[^"]*"|'[^']*'|[“”][^“”]*[“”]|[‘’][^‘’]*[‘’])$/.test(text) ? text.slice(1, -1) : text;
}

/** Whether an extension is given by its path. `guard.ts` and `@scope/name` are names. */
export const isPathLike = (written: string): boolean =>
	/^([.~]*|[a-z]:)[/\\]|^[^(]*[/\\][^(]*\.[cm]?[jt]s$/i.test(written);
