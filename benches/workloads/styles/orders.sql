SELECT count(*), round(sum(mean))::BIGINT FROM (
  SELECT avg(quantity * price * (1 - coalesce(discount, 0))) AS mean
  FROM read_csv('orders.csv', types = {'date': 'VARCHAR'})
  WHERE note IS NULL OR NOT contains(note, 'fragile')
  GROUP BY city, date[1:7]);
