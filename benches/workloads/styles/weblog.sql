SELECT count(*), arg_max(hour, bytes), arg_max(section, bytes), max(bytes) FROM (
  SELECT strftime(strptime(m.time, '%d/%b/%Y:%H:%M:%S %z') AT TIME ZONE 'UTC', '%Y-%m-%d %H') AS hour, m.section,
    sum(m.size::BIGINT) AS bytes
  FROM (SELECT regexp_extract(line, '^(\S+) \S+ \S+ \[([^\]]+)\] "(\w+) /(\w+)\S* [^"]*" (\d{3}) (\d+)',
          ['host', 'time', 'method', 'section', 'status', 'size']) AS m FROM lines('access.log'))
  WHERE m.status = '200' GROUP BY ALL);
