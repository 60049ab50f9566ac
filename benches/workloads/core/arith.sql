SET VARIABLE n = (SELECT line::BIGINT * 200 FROM lines('size.txt'));
SELECT sum(y) FROM (SELECT (x * x + 1) % 1000003 AS y FROM range(getvariable('n')) t(x)) WHERE y % 3 != 0;
