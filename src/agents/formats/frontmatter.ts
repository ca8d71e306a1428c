/** A Markdown file to its fields and body. gray-matter parses it, after a repair of what YAML would reject or misread. */
import { debug } from "../../util/debug.ts";
import { once } from "../../util/lazy.ts";
import { type Document, type Field, Fields } from "../fields/fields.ts";
import { outlineFrontmatter } from "./frontmatter-outline.ts";
import { repairFields, usesAnchors } from "./frontmatter-repair.ts";
import { parseYaml, type YamlField } from "./yaml.ts";

/** Returns undefined for a file without frontmatter. */
export function parseMarkdown(text: string): Document | undefined {
	const outline = outlineFrontmatter(text);
	if (!outline) return undefined;
	const fields = repairFields(outline.fields);
	try {
		const { data, content } = parseYaml(fields, outline.body);
		return {
			fields: new Fields(fields.map(({ key, line }) => ({ key, line, value: data[key] }))),
			body: content.trim(),
		};
	} catch (error) {
		// An alias has no meaning apart from the field that holds its anchor.
		if (usesAnchors(outline.fields)) throw error;
		debug("parsing frontmatter as a whole", error);
		return { fields: new Fields(fields.map(parseOnDemand)), body: outline.body.trim() };
	}
}

/** A field that is invalid YAML breaks the file only if something reads it. */
function parseOnDemand(field: YamlField): Field {
	const { key, line } = field;
	const parse = once(() => parseYaml([field]).data[key]);
	return {
		key,
		line,
		get value(): unknown {
			return parse();
		},
	};
}
