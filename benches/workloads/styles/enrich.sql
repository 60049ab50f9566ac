SELECT max(total) FILTER (segment IS NOT NULL), sum(n) FILTER (segment IS NULL), sum(untaxed) FILTER (segment IS NOT NULL)
FROM (
  SELECT segment, sum(cents * (100 + coalesce(rate, 0)) // 100) AS total, count(*) AS n, count_if(rate IS NULL) AS untaxed
  FROM sales
  LEFT JOIN (FROM customers WHERE customer % 10 != 0) USING (customer)
  LEFT JOIN (VALUES ('north', 20), ('south', 10), ('east', 7), ('west', 25)) tax(region, rate) USING (region)
  GROUP BY segment);
