#!/usr/bin/env bash
# Writes the files here from trial.csv. It needs R with haven, LibreOffice, and Node.js with SheetJS (xlsx).
set -euo pipefail
cd "$(dirname "$0")"

LC_ALL=C.UTF-8 Rscript - <<'END'
library(haven)
trial <- read.csv("trial.csv", encoding = "UTF-8")
trial$seen <- as.Date(trial$seen)
write.table(trial, "row_names.txt")
plain <- trial
plain$city <- factor(plain$city)
plain$cured <- plain$cured == 1
plain$age[plain$age == 77] <- NA
saveRDS(plain, "trial.rds")
codebook <- data.frame(name = names(trial))
save(plain, codebook, file = "trial.rda", compress = "xz")

coded <- trial
coded$city <- labelled(as.numeric(plain$city), setNames(seq_along(levels(plain$city)), levels(plain$city)))
coded$cured <- labelled(2 - trial$cured, c("1. Yes" = 1, "2. No" = 2))
coded$age <- labelled_spss(as.numeric(trial$age), c("weiss nicht" = 77), na_values = 77)
write_sav(coded, "trial.sav")
write_sav(coded, "trial.zsav", compress = "zsav")
saveRDS(read_sav("trial.sav", user_na = TRUE), "haven.rds")
coded$age <- ifelse(trial$age == 77, tagged_na("a"), trial$age)
write_dta(coded, "trial.dta")

trial$age <- ifelse(trial$age == 77, tagged_na("A"), trial$age)
write_xpt(trial, "trial.xpt", version = 5, name = "TRIAL")
suppressWarnings(write_sas(trial, "trial.sas7bdat"))
END

for kind in ods xls xlsx; do
    soffice --headless --infilter=CSV:44,34,76 --convert-to "$kind" trial.csv
done
node -e 'const x = require("xlsx"); for (const kind of ["xlsb", "xlsm"]) x.writeFile(x.readFile("trial.xlsx", {cellNF: true}), `trial.${kind}`, {compression: true})'
