SELECT sum(mean) FROM (SELECT sum(quantity * cents) // count(*) AS mean FROM sales GROUP BY region, product);
