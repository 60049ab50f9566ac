SELECT count(*) FROM lines('text.txt') WHERE contains(upper(line), 'SPARK');
