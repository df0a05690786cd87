<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- For several machines, put the master's name here and in mapred-site.xml. -->
  <property>
    <name>fs.defaultFS</name>
    <value>hdfs://127.0.0.1:8020</value>
  </property>

  <!-- Blocks, history, logs and the secret. It must be durable, despite its name.
  <property>
    <name>hadoop.tmp.dir</name>
    <value>${user.home}/.local/state/millrace</value>
  </property>
  -->
</configuration>
