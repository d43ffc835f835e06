"""Each row's own curve. A saved model ships all but `building`, so those need no fitting library."""
