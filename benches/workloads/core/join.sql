SELECT max(total) FROM (SELECT sum(cents) AS total FROM sales JOIN customers USING (customer) GROUP BY segment);
