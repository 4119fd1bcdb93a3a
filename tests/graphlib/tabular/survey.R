# Writes survey.rds and survey.RData, which test_formats.py reads: Rscript survey.R
library(haven)
d <- data.frame(
  id = c("007", "12", "13", "14"), n = c(1L, NA, 3L, 4L), x = c(1.5, NA, -2, 0.25),
  ok = c(TRUE, NA, FALSE, TRUE), city = c("Köln", NA, "Pune", "Pune"),
  state = factor(c("02", "01", NA, "02")),
  day = as.Date(c("2016-01-05", NA, "1950-03-01", "2020-02-29")),
  at = as.POSIXct(c("2016-01-05 05:30", NA, NA, NA), tz = "Asia/Kolkata")
)
d$span <- as.difftime(c(1, 2, NA, 4), units = "mins")
d$z <- scale(1:4, scale = FALSE)
d$vote <- labelled_spss(c(1, 2, 9, 1), c(Yes = 1, No = 2, Other = 9), na_values = 9)
d$party <- labelled(c(1L, 2L, NA, 2L), c(Left = 1L, Right = 2L))
saveRDS(tibble::as_tibble(d), "survey.rds")
other <- data.frame(a = 1:3)
save(d, other, file = "survey.RData")
