/** The bridge shares `rules/tool-paths.ts` with the host. */
export * from "../../rules/tool-paths.ts";
