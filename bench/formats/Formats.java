import org.apache.spark.sql.*;

/** `formats sum` on Spark, for each FORMAT IN pair. It prints the second of two runs, in a warm JVM. */
public class Formats {
  public static void main(String[] args) throws Exception {
    try (SparkSession spark = SparkSession.builder().master("local[*]").config("spark.ui.enabled", "false").getOrCreate()) {
      spark.sparkContext().setLogLevel("ERROR");
      for (int i = 0; i < args.length; i += 2) {
        for (int run = 0; run < 2; run++) {
          long start = System.nanoTime();
          Row total = spark.read().format(args[i].replace("jsonl", "json")).option("header", true)
              .schema("id long, customer string, item string, count int, price double, at timestamp").load(args[i + 1])
              .selectExpr("sum(id)", "sum(octet_length(customer))", "sum(octet_length(item))", "sum(count)", "sum(cast(price as long))", "sum(unix_seconds(at))")
              .collectAsList().get(0);
          if (run == 1) System.out.printf("%s %s %.2f seconds%n", args[i], total, (System.nanoTime() - start) / 1e9);
        }
      }
    }
  }
}
