module sample

go 1.16
