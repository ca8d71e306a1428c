/**
 * Parses a Markdown file into its frontmatter fields and its body. gray-matter does the parsing, after values that YAML
 * would reject or misread have been repaired.
 */
import { logDebugError } from "../../util/debug.ts";
import { once } from "../../util/lazy.ts";
import { AgentFieldReader, type ParsedAgentFile, type ParsedField } from "../fields/fields.ts";
import { outlineFrontmatter } from "./frontmatter-outline.ts";
import { repairFrontmatterFields, usesYamlAnchors } from "./frontmatter-repair.ts";
import { parseYamlFields, type YamlField } from "./yaml.ts";

/** Parses a Markdown file into its frontmatter fields and its body. Returns undefined if it has no frontmatter. */
export function parseFrontmatterFile(text: string): ParsedAgentFile | undefined {
	const outline = outlineFrontmatter(text);
	if (!outline) return undefined;
	const fields = repairFrontmatterFields(outline.fields);
	try {
		const { data, content } = parseYamlFields(fields, outline.body);
		return {
			fields: new AgentFieldReader(fields.map(({ key, line }) => ({ key, line, value: data[key] }))),
			body: content.trim(),
		};
	} catch (error) {
		// Fields cannot be parsed one by one if they use YAML anchors, because an alias needs the field with its anchor.
		if (usesYamlAnchors(outline.fields)) throw error;
		logDebugError("parsing frontmatter as a whole", error);
		return { fields: new AgentFieldReader(fields.map(parseOnDemand)), body: outline.body.trim() };
	}
}

/** Parses a field's value on first access, so that invalid YAML breaks the file only if that field is read. */
function parseOnDemand(field: YamlField): ParsedField {
	const { key, line } = field;
	const parse = once(() => parseYamlFields([field]).data[key]);
	return {
		key,
		line,
		get value(): unknown {
			return parse();
		},
	};
}
