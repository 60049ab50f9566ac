-- Comes before each query. These only name the files: every query reads them anew.
CREATE MACRO lines(path) AS TABLE
  FROM read_csv(path, columns = {'line': 'VARCHAR'}, delim = '\t', quote = '', header = false, auto_detect = false);
CREATE VIEW sales AS FROM read_csv('sales.csv', header = false, auto_detect = false, columns = {
  'id': 'BIGINT', 'customer': 'BIGINT', 'region': 'VARCHAR', 'product': 'VARCHAR', 'quantity': 'BIGINT', 'cents': 'BIGINT'});
CREATE VIEW customers AS FROM read_csv('customers.csv', header = false, auto_detect = false, columns = {
  'customer': 'BIGINT', 'segment': 'VARCHAR'});
CREATE VIEW clicks AS FROM read_csv('clicks.tsv', delim = '\t', header = false, auto_detect = false, columns = {
  'customer': 'BIGINT', 'time': 'BIGINT', 'section': 'VARCHAR'});
