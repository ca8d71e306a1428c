/** The entry that the package names. pi's start-up screen calls an extension after its folder. */
export { default } from "../index.ts";
