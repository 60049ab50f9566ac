SELECT sum(prices[len(prices) // 2 + 1]) FROM (SELECT list_sort(list(cents)) AS prices FROM sales GROUP BY customer);
