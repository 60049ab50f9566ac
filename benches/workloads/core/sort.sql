SELECT sum(length(line) * (i % 1000)) FROM (SELECT line, row_number() OVER (ORDER BY line) - 1 AS i FROM lines('text.txt'));
