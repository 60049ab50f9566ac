//! Listeners and views: the progress bar, tables, pictures and the web page.
