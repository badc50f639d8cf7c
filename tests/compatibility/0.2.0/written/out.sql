CASE
  WHEN age < CAST(18 AS REAL) THEN 'no'
  ELSE 'yes'
END
