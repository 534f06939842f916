library(testthat)
library(cogeval)

test_check("cogeval")
