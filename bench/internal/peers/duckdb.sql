{{/* Each job is a template, given its arguments as SQL strings. It ends by defining the view "result". */}}

{{define "tsv"}}delim = '\t', quote = '', escape = '', header = false, auto_detect = false{{end}}
{{define "lines"}}read_csv({{.}}, columns = {line: 'text'}, {{template "tsv"}}){{end}}
{{define "edges"}}read_csv({{.}}, columns = {source: 'bigint', target: 'bigint'}, {{template "tsv"}}){{end}}
{{define "ratings"}}read_csv({{.}}, columns = {usr: 'bigint', item: 'bigint', score: 'bigint'}, {{template "tsv"}}){{end}}
{{define "sale"}}columns = {id: 'bigint', product: 'text', quantity: 'bigint', cents: 'bigint', note: 'text'}{{end}}
{{define "revenue"}}CREATE VIEW result AS SELECT product, sum(quantity * cents) FROM sales GROUP BY product;{{end}}

{{define "wordcount"}}
CREATE VIEW result AS SELECT word, count(*)
FROM (SELECT unnest(string_split(line, ' ')) word FROM {{template "lines" index . 0}}) GROUP BY word;
{{end}}

{{define "count-lines"}}CREATE VIEW result AS SELECT line, count(*) FROM {{template "lines" index . 0}} GROUP BY line;{{end}}

{{define "grep"}}CREATE VIEW result AS FROM {{template "lines" index . 1}} WHERE regexp_matches(line, {{index . 0}});{{end}}

{{define "sort"}}CREATE VIEW result AS FROM {{template "lines" index . 0}} ORDER BY line;{{end}}

{{define "distinct"}}CREATE VIEW result AS SELECT DISTINCT line FROM {{template "lines" index . 0}};{{end}}

{{define "join"}}
CREATE VIEW result AS SELECT category, sum(cents)
FROM read_csv({{index . 0}}, columns = {url: 'text', category: 'text'}, {{template "tsv"}})
JOIN read_csv({{index . 1}}, columns = {url: 'text', cents: 'bigint'}, {{template "tsv"}}) USING (url) GROUP BY category;
{{end}}

{{define "struct-keys"}}
CREATE VIEW result AS SELECT depot, day, sum(grams)
FROM read_csv({{index . 0}}, columns = {depot: 'text', day: 'bigint', grams: 'bigint'}, {{template "tsv"}}) GROUP BY depot, day;
{{end}}

{{define "inverted-index"}}
CREATE VIEW result AS SELECT word, array_to_string(list_sort(list_distinct(list(document))), ',') FROM (
  SELECT document, unnest(string_split(words, ' ')) word
  FROM read_csv({{index . 0}}, columns = {document: 'bigint', words: 'text'}, {{template "tsv"}})
) GROUP BY word;
{{end}}

{{define "sessions"}}
CREATE VIEW result AS WITH marked AS (
  SELECT usr, at_second, at_second - lag(at_second, 1, 0) OVER (PARTITION BY usr ORDER BY at_second) > 1800 AS starts
  FROM read_csv({{index . 0}}, columns = {usr: 'text', at_second: 'bigint', url: 'text'}, {{template "tsv"}})
), numbered AS (
  SELECT usr, at_second, sum(starts::int) OVER (PARTITION BY usr ORDER BY at_second) visit FROM marked
) SELECT usr, min(at_second), max(at_second), count(*) FROM numbered GROUP BY usr, visit;
{{end}}

{{define "group-by-key"}}
CREATE VIEW result AS SELECT usr, len(scores), scores[len(scores) // 2 + 1]
FROM (SELECT usr, list_sort(list(score)) scores FROM {{template "ratings" index . 0}} GROUP BY usr);
{{end}}

{{define "top-k"}}
CREATE VIEW result AS FROM {{template "ratings" index . 0}}
QUALIFY row_number() OVER (PARTITION BY item ORDER BY score DESC, usr) <= 3;
{{end}}

{{define "csv"}}
CREATE VIEW sales AS FROM read_csv({{index . 0}}, {{template "sale"}}, header = true, auto_detect = false);
{{template "revenue"}}
{{end}}

{{define "jsonl"}}
CREATE VIEW sales AS FROM read_ndjson({{index . 0}}, {{template "sale"}});
{{template "revenue"}}
{{end}}

{{define "parquet"}}
CREATE VIEW sales AS FROM read_parquet({{index . 0}});
{{template "revenue"}}
{{end}}

{{define "pagerank"}}
CREATE TABLE edges AS FROM {{template "edges" index . 0}};
CREATE TABLE degrees AS SELECT source vertex, count(*) degree FROM edges GROUP BY source;
CREATE TABLE ranks AS SELECT vertex, 1::double rank FROM degrees;
{{range 10}}
CREATE OR REPLACE TABLE ranks AS SELECT target vertex, 0.15 + 0.85 * sum(share) rank
FROM edges JOIN (SELECT vertex AS source, rank / degree AS share FROM ranks JOIN degrees USING (vertex)) USING (source) GROUP BY target;
{{end}}
CREATE VIEW result AS FROM ranks;
{{end}}

{{define "components"}}
CREATE TABLE edges AS FROM {{template "edges" index . 0}};
INSERT INTO edges SELECT target, source FROM edges;
CREATE VIEW result AS WITH RECURSIVE labels(vertex, label) USING KEY (vertex) AS (
  SELECT source, least(source, min(target)) FROM edges GROUP BY source
  UNION ALL (
    SELECT target, min(changed.label) FROM labels changed JOIN edges ON source = changed.vertex
    JOIN recurring.labels known ON target = known.vertex WHERE changed.label < known.label GROUP BY target)
) FROM labels;
{{end}}

{{define "kmeans"}}
CREATE TABLE points AS SELECT array_value(*COLUMNS(*)) point
FROM read_csv({{index . 0}}, columns = { {{range $d := 20}}x{{$d}}: 'double', {{end}} }, delim = ' ', header = false, auto_detect = false);
SET VARIABLE centres = (SELECT list(point ORDER BY rowid) FROM points WHERE rowid < 16);
{{range 10}}
SET VARIABLE centres = (
  WITH measured AS (
    SELECT point, [{{range $c := 16}}array_distance(point, getvariable('centres')[{{$c}} + 1]::double[20]), {{end}}] distances FROM points
  ), means AS (
    SELECT list_position(distances, list_min(distances)) c, [{{range $d := 20}}avg(point[{{$d}} + 1]), {{end}}] mean FROM measured GROUP BY c
  ) SELECT list(coalesce(mean, getvariable('centres')[c]::double[]) ORDER BY c) FROM range(1, 17) numbers(c) LEFT JOIN means USING (c));
{{end}}
CREATE VIEW result AS SELECT array_to_string(unnest(getvariable('centres')), ' ');
{{end}}

{{define "logistic-regression"}}
CREATE TABLE samples AS
FROM read_csv({{index . 0}}, columns = {label: 'double', {{range $d := 20}}x{{$d}}: 'double', {{end}} }, delim = ' ', header = false, auto_detect = false);
SET VARIABLE w = list_resize([]::double[], 21, 0);
{{range 20}}
SET VARIABLE w = (
  SELECT [getvariable('w')[1] - avg(residual), {{range $d := 20}}getvariable('w')[{{$d}} + 2] - avg(residual * x{{$d}}), {{end}}]
  FROM (SELECT *, 1 / (1 + exp(-(getvariable('w')[1] {{range $d := 20}} + getvariable('w')[{{$d}} + 2] * x{{$d}}{{end}}))) - label residual FROM samples));
{{end}}
CREATE VIEW result AS SELECT array_to_string(getvariable('w'), ' ');
{{end}}
